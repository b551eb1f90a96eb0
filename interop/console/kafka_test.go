package console_test

import (
	"net"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

func TestTheConsoleWorksWithTheTopicsOnKafka(t *testing.T) {
	port := harness.FreePort(t)
	broker := harness.Launch(t, harness.JVM(t, "broker", t.TempDir(), port, harness.FreePort(t)))
	harness.Eventually(t, func() error {
		broker.MustBeRunning(t)
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	withoutQueues, _, _ := strings.Cut(trucks, "queues:")
	h := serve(t, withoutQueues+"kafka: {brokers: ['127.0.0.1:"+port+"']}\n")
	h.drive()

	p := h.open("")
	p.counts(".graph .node", 3)
	p.press(in("Dataflow"), "totals")
	p.sees(in("Chart")+" figcaption", `09:00:00 UTC a 30 b 60`)
	p.sees(in("Rate"), `arriving`)
	p.counts(".event", 4)
	p.enter("where", "km > 10")
	p.counts(".event", 2)

	p.visit("pipelines/hourly")
	p.sees(in("Clock"), `Held by partition 1 of gps`)
	p.sees(in("Open windows"), `b 2026-01-01 10:00:00 2026-01-01 11:00:00 7`)
	p.sees(in("Failed events"), `None`)
	p.picture("on-kafka")
	p.press("main", "Try a change")
	p.edit("km > 0", "km > 1")
	p.press("main", "Replay")
	p.sees(in("Result"), `0 added 0 removed 1 changed`)
}
