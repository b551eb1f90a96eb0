package kafka

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func allCodecs() []string { return []string{"gzip", "snappy", "lz4", "zstd"} }

// programs is a client whose producer reads stdin, and whose consumer runs until SIGTERM.
func programs(codecs []string, producer func(addr, codec string) *exec.Cmd, consumer func(addr string) *exec.Cmd) client {
	return client{
		codecs: codecs,
		produce: func(t *testing.T, b *broker, codec string, events []string) {
			cmd := producer(b.addr, codec)
			cmd.Stdin = strings.NewReader(strings.Join(events, "\n") + "\n")
			harness.Run(t, cmd)
		},
		join: func(t *testing.T, b *broker, out io.Writer) func() {
			cmd := consumer(b.addr)
			cmd.Stdout = out
			p := harness.Launch(t, cmd)
			return func() { p.Stop(t) }
		},
	}
}

// ownProgram is a client in testdata. Its arguments are
// "produce ADDRESS TOPIC CODEC" or "consume ADDRESS TOPIC GROUP".
func ownProgram(codecs []string, command func(args ...string) *exec.Cmd) client {
	return programs(codecs,
		func(addr, codec string) *exec.Cmd { return command("produce", addr, topic, codec) },
		func(addr string) *exec.Cmd { return command("consume", addr, topic, group) })
}

func kcat(t *testing.T) client {
	path := harness.Need(t, "kcat")
	return programs(allCodecs(),
		func(addr, codec string) *exec.Cmd {
			return exec.Command(path, "-b", addr, "-P", "-t", topic, "-K", ":", "-z", codec)
		},
		func(addr string) *exec.Cmd {
			return exec.Command(path, "-b", addr, "-G", group, "-u", "-f", `%k:%s\n`, "-X", "auto.offset.reset=earliest",
				"-X", "auto.commit.interval.ms=100", "-X", "heartbeat.interval.ms=200", topic)
		})
}

func consoleTools(t *testing.T) client {
	harness.Installed(t, "kafka", "jars")
	return programs(allCodecs(),
		func(addr, codec string) *exec.Cmd {
			return kafkaTool(t, addr, "ConsoleProducer", "--topic", topic, "--compression-codec", codec,
				"--reader-property", "parse.key=true", "--reader-property", "key.separator=:")
		},
		func(addr string) *exec.Cmd {
			return kafkaTool(t, addr, "consumer.ConsoleConsumer", "--topic", topic, "--group", group, "--from-beginning",
				"--formatter-property", "print.key=true", "--formatter-property", "key.separator=:",
				"--command-property", "auto.commit.interval.ms=100", "--command-property", "heartbeat.interval.ms=200")
		})
}

func kafkaTool(t *testing.T, addr, class string, args ...string) *exec.Cmd {
	return harness.JVM(t, "java", append([]string{"org.apache.kafka.tools." + class, "--bootstrap-server", addr}, args...)...)
}

func javaClient(t *testing.T) client {
	harness.Installed(t, "kafka", "jars")
	return ownProgram(allCodecs(), func(args ...string) *exec.Cmd {
		return harness.JVM(t, "java", append([]string{"testdata/Client.java"}, args...)...)
	})
}

func confluentKafka(t *testing.T) client {
	python := harness.Installed(t, "kafka", "python/bin/python")
	return ownProgram(allCodecs(), func(args ...string) *exec.Cmd {
		return exec.Command(python, append([]string{"testdata/client.py"}, args...)...)
	})
}

func kafkaJS(t *testing.T) client {
	node, modules := harness.Need(t, "node"), harness.Installed(t, "kafka", "node_modules")
	return ownProgram([]string{"None", "GZIP"}, func(args ...string) *exec.Cmd {
		cmd := exec.Command(node, append([]string{"testdata/client.cjs"}, args...)...)
		cmd.Env = append(cmd.Environ(), "NODE_PATH="+modules)
		return cmd
	})
}
