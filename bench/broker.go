package main

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// broker is Weir or Apache Kafka, running on loopback.
type broker struct {
	cmd       *exec.Cmd
	dir, addr string
	ended     chan struct{}
}

func (b *bench) weirBroker(dir, port string) (*exec.Cmd, error) {
	file := filepath.Join(dir, "weir.yaml")
	return exec.Command(b.weir, "run", file, "--data", filepath.Join(dir, "data")),
		os.WriteFile(file, fmt.Appendf(nil, "listen: {kafka: '127.0.0.1:%s'}\n", port), 0o644)
}

// kafkaBroker has the heap and the collector that Kafka's own start script gives it.
func kafkaBroker(dir, port string) (*exec.Cmd, error) {
	controller, err := freePort()
	cmd := exec.Command("../.ci/kafka/broker", dir, port, controller)
	cmd.Env = append(cmd.Environ(),
		"KAFKA_OPTS=-Xms1G -Xmx1G -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35")
	return cmd, err
}

// startBroker starts one in an empty folder, and waits until it listens.
func startBroker(dir string, command func(dir, port string) (*exec.Cmd, error)) (*broker, error) {
	port, err := freePort()
	if err := errors.Join(err, os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return nil, err
	}
	cmd, err := command(dir, port)
	if err != nil {
		return nil, err
	}
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	b := &broker{cmd, dir, "127.0.0.1:" + port, make(chan struct{})}
	go func() {
		defer close(b.ended)
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
	}()
	for {
		if conn, err := net.Dial("tcp", b.addr); err == nil {
			return b, conn.Close()
		}
		select {
		case <-b.ended:
			return nil, fmt.Errorf("%s: %s\n%s", cmd, cmd.ProcessState, &log)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// stop also removes the data, so that no unsynced pages are written during the next run.
func (b *broker) stop() {
	_ = b.cmd.Process.Kill()
	<-b.ended
	_ = os.RemoveAll(b.dir)
}

func (b *broker) watchMemory() (peak func() float64) { return watchMemory(b.cmd.Process.Pid) }

// tool runs one of Kafka's command-line tools on a topic.
func (b *broker) tool(class, topic string, args ...string) (string, error) {
	common := []string{"org.apache.kafka.tools." + class, "--bootstrap-server", b.addr, "--topic", topic}
	cmd := exec.Command("../.ci/kafka/java", append(common, args...)...)
	cmd.Env = append(cmd.Environ(), "KAFKA_OPTS=-Xmx512M -Duser.language=en -Duser.country=US")
	return output(cmd)
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
