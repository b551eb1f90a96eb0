//go:build unix

package e2e

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir/weir/internal/kafkalog/kafkatest"
	"github.com/weir/weir/internal/store/storetest"
)

// The scripts in testdata/script/both run twice: with the store free, and with
// "hold" starting a process that has it. So do those in changes: on one machine,
// and on Kafka, where the flag $STORE puts them. Beside testscript's commands they have:
//
//	exits STATUS ARG...          weir ARG... must exit with STATUS
//	eventually PATTERN ARG...    repeats weir ARG... until its stdout matches
//	spawn NAME ARG...            starts weir ARG..., writing to NAME.out and NAME.err
//	await PATTERN FILE           waits until the file matches
//	capture NAME PATTERN FILE    sets a variable to the match, or to its last group
//	flip TEXT GLOB               damages the first byte of each place where those files have the text
//	signal NAME SIGNAL           sends HUP, INT, TERM or KILL
//	finish NAME STATUS           waits for the process; -1 is a kill
//	hold ARG...                  spawns "holder" as weir run ARG..., if the store is to be held
//	release                      stops the holder, if there is one
func TestScripts(t *testing.T) {
	for _, c := range []struct {
		name, dir   string
		held, kafka bool
	}{
		{name: "own", dir: "own"},
		{name: "free", dir: "both"},
		{name: "held", dir: "both", held: true},
		{name: "machine", dir: "changes"},
		{name: "kafka", dir: "changes", kafka: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir:                 "internal/e2e/testdata/script/" + c.dir,
				RequireExplicitExec: true,
				Setup: func(env *testscript.Env) error {
					env.Values[scriptKey{}] = &script{t: t, env: env, held: c.held, processes: map[string]*exec.Cmd{}}
					env.Setenv("STORE", "--data=weir-data")
					if c.kafka {
						env.Setenv("STORE", "--kafka="+kafkatest.Start(t).Address)
					}
					return nil
				},
				Condition: func(name string) (bool, error) {
					holds, known := map[string]bool{"held": c.held, "kafka": c.kafka}[name]
					if !known {
						return false, errors.New("unknown condition")
					}
					return holds, nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"exits": command((*script).exits), "eventually": command((*script).eventually),
					"spawn": command((*script).spawn), "await": command((*script).await),
					"signal": command((*script).signal), "finish": command((*script).finish),
					"capture": command((*script).capture), "flip": command((*script).flip),
					"hold": command((*script).hold), "release": command((*script).release),
				},
			})
		})
	}
}

type scriptKey struct{}

type script struct {
	*testscript.TestScript
	t         *testing.T
	env       *testscript.Env
	held      bool
	processes map[string]*exec.Cmd
}

func command(do func(*script, ...string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		s := ts.Value(scriptKey{}).(*script)
		s.TestScript = ts
		do(s, args...)
	}
}

// scriptPatience is far more than any wait needs; it only turns a hang into a failure.
const scriptPatience = time.Minute

func (s *script) checkStatus(err error, want string) {
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	s.Check(err)
	if strconv.Itoa(status) != want {
		s.Fatalf("the exit status is %d, not %s", status, want)
	}
}

func (s *script) exits(args ...string) { s.checkStatus(s.Exec("weir", args[1:]...), args[0]) }

func (s *script) poll(pattern string, read func() string) {
	wanted := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(scriptPatience); !wanted.MatchString(read()); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still no match for %#q in:\n%s", pattern, read())
		}
	}
}

func (s *script) weir(args []string) *exec.Cmd {
	command := exec.Command("weir", args...)
	command.Dir, command.Env = s.MkAbs("."), s.env.Vars
	return command
}

func (s *script) eventually(args ...string) {
	s.poll(args[0], func() string {
		stdout, err := s.weir(args[1:]).Output()
		s.Check(err)
		return string(stdout)
	})
	s.Check(s.Exec("weir", args[1:]...))
}

func (s *script) await(args ...string) {
	s.poll(args[0], func() string {
		text, _ := os.ReadFile(s.MkAbs(args[1])) // it may be yet to come
		return string(text)
	})
}

func (s *script) capture(args ...string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(s.ReadFile(args[2]))
	if match == nil {
		s.Fatalf("no match for %#q in %s", args[1], args[2])
	}
	s.Setenv(args[0], match[len(match)-1])
}

func (s *script) flip(args ...string) {
	paths, err := filepath.Glob(s.MkAbs(args[1]))
	s.Check(err)
	flipped := false
	for _, path := range paths {
		for _, at := range regexp.MustCompile(regexp.QuoteMeta(args[0])).FindAllIndex(storetest.Written(s.t, path), -1) {
			storetest.Flip(s.t, path, int64(at[0]), 0xff)
			flipped = true
		}
	}
	if !flipped {
		s.Fatalf("no file has %q", args[0])
	}
}

func (s *script) spawn(args ...string) {
	stdout, outErr := os.Create(s.MkAbs(args[0] + ".out"))
	stderr, errErr := os.Create(s.MkAbs(args[0] + ".err"))
	s.Check(cmp.Or(outErr, errErr))
	defer stdout.Close()
	defer stderr.Close()
	process := s.weir(args[1:])
	process.Stdout, process.Stderr = stdout, stderr
	s.Check(process.Start())
	s.processes[args[0]] = process
	s.Defer(func() { _, _ = process.Process.Kill(), process.Wait() }) // in case the script has not finished it
}

func (s *script) signal(args ...string) {
	signals := map[string]os.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	s.Check(s.processes[args[0]].Process.Signal(signals[args[1]]))
}

func (s *script) finish(args ...string) {
	process := s.processes[args[0]]
	defer time.AfterFunc(scriptPatience, func() { _ = process.Process.Signal(syscall.SIGQUIT) }).Stop()
	err := process.Wait()
	s.Logf("[%s.err]\n%s", args[0], s.ReadFile(args[0]+".err"))
	s.checkStatus(err, args[1])
}

func (s *script) hold(args ...string) {
	if s.held {
		s.spawn(append([]string{"holder", "run", "--keep-running"}, args...)...)
		s.await("running until stopped", "holder.err")
	}
}

func (s *script) release(...string) {
	if s.held {
		s.signal("holder", "TERM")
		s.finish("holder", "0")
	}
}
