package broker_test

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/broker"
	"github.com/weir/weir/internal/hub/group"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/log"
)

const (
	victimVariable = "WEIR_TEST_VICTIM_DATA"
	killPublishers = 4
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		workUntilKilled(dir, os.Args[1:])
	}
	os.Exit(m.Run())
}

func openForKills(dir string) (*hub.Hub, *hub.Namespace) {
	h := Must(broker.Open(dir, hub.Options{SweepEvery: 20 * time.Millisecond}))
	n := Must(h.Namespace("test"))
	Must(0, n.Declare(Plain("a", 3)))
	Must(0, broker.Of(n).Queues.Configure([]queue.Config{{Name: "q", From: "a", FIFO: true, Lock: 100 * time.Millisecond, Attempts: 1000}}))
	return h, n
}

// workUntilKilled prints each step once the hub has acknowledged it. Each
// publisher begins with the last step that was printed for it, as a retry.
func workUntilKilled(dir string, starts []string) {
	_, n := openForKills(dir)
	for who, start := range starts {
		go func() {
			for i := Must(strconv.Atoi(start)); ; i++ {
				text := fmt.Sprintf("%d=%d %[1]d=%[2]d", who, i)
				Must(n.PublishWith("a", Parse(text), hub.PublishOptions{IdempotencyKey: text}))
				fmt.Println("published", who, i)
			}
		}()
	}
	go func() {
		m := Must(broker.Of(n).Groups.Join("g", group.JoinRequest{Topics: []string{"a"}}))
		for {
			ends := Must(log.Newest(n, "a"))
			Must(0, broker.Of(n).Groups.CommitOffsets("g", m.Member, m.Generation, ends))
			fmt.Println("checkpointed", 0, ends[0].Offset+ends[1].Offset+ends[2].Offset)
		}
	}()
	for q := Must(broker.Of(n).Queues.Get("q")); ; {
		for _, d := range Must(q.Receive(context.Background(), 10, time.Second)) {
			fmt.Println("received", string(d.Key), d.Seq)
			if len(Must(q.Ack([]string{d.Receipt}))) == 0 {
				fmt.Println("acked", string(d.Key), d.Seq)
			}
		}
	}
}

func TestNothingAcknowledgedIsLostOrDoubledByKills(t *testing.T) {
	var (
		dir                        = t.TempDir()
		random                     = rand.New(rand.NewPCG(4, 4))
		published, received, acked [killPublishers]int
		checkpointed               int
		everReceived               = map[int]bool{}
	)
	for range 8 {
		victim := exec.CommandContext(t.Context(), os.Args[0], strings.Fields(strings.Trim(fmt.Sprint(published), "[]"))...)
		victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+dir), os.Stderr
		lines := bufio.NewScanner(Must(victim.StdoutPipe()))
		Must(0, victim.Start())
		for left := 1 + random.IntN(30); lines.Scan(); {
			var (
				what   string
				who, n int
			)
			Must(fmt.Sscan(lines.Text(), &what, &who, &n))
			switch what {
			case "published":
				published[who] = n
			case "checkpointed":
				checkpointed = n
			case "received":
				if n < received[who] || n <= acked[who] {
					t.Fatalf("key %d got Seq %d after %d was received and %d acked", who, n, received[who], acked[who])
				}
				received[who], everReceived[n] = n, true
			case "acked":
				acked[who] = n
				if left--; left == 0 {
					Must(0, victim.Process.Kill())
				}
			}
		}
		if victim.Wait(); victim.ProcessState.ExitCode() == 2 { //nolint:errcheck // it was killed
			t.Fatal("the victim panicked")
		}
	}

	h, n := openForKills(dir)
	defer h.Close()
	var stored [killPublishers]int
	events := ReadAll(n, "a")
	for i, e := range events {
		who := Must(strconv.Atoi(string(e.Key)))
		if e.Seq != uint64(i+1) || string(e.Body) != fmt.Sprint(stored[who]/2) {
			t.Fatalf("event %d of publisher %d is %q, with Seq %d", stored[who], who, e.Body, e.Seq)
		}
		if stored[who]++; int(e.Seq) < received[who] && !everReceived[int(e.Seq)] {
			t.Errorf("the queue passed over Seq %d", e.Seq)
		}
	}
	for who, count := range stored {
		if count%2 != 0 || count/2 < published[who] || published[who] > 0 && count/2 == published[who] {
			t.Errorf("publisher %d has %d events after step %d was acknowledged", who, count, published[who])
		}
	}
	if lag := int(Must(broker.Of(n).Groups.Status("g")).Lag); len(events)-lag < checkpointed {
		t.Errorf("the group stands at %d after %d was acknowledged", len(events)-lag, checkpointed)
	}
}
