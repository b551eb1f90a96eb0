package amqp_test

import (
	"context"
	"io"
	"log/slog"
	"testing"
	"time"

	azure "github.com/Azure/go-amqp"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/node"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/pipelines"
)

func TestFilesShareAPortAndAReloadChangesTheirLimitOnReaders(t *testing.T) {
	r := &rig{TB: t, ctx: t.Context()}
	load := func(namespace, readers string) *plan.Plan {
		p, findings := pipelines.Load("weir.yaml", []byte("namespace: "+namespace+"\nlisten: {amqp: '127.0.0.1:0', max_readers: "+readers+"}\n"+
			"access: {ops: {key: "+namespace+"-key, rights: [manage]}}\ntopics: {a: {}}"), pipelines.Options{})
		r.equal(len(findings), 0)
		return p
	}
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == "address" {
			r.address = a.Value.String()
		}
		return a
	}}))
	o := node.Options{Dir: t.TempDir(), Memory: node.DefaultMemory, Logger: logger, Stdout: io.Discard}
	run := must(node.Start(t.Context(), o, []*plan.Plan{load("north", "1"), load("south", "1")}, node.Choices{}))
	t.Cleanup(func() { r.ok(errorOf(run.Close(context.Background()))) })

	north, south := r.login("ops", "north-key"), r.login("ops", "south-key")
	r.ok(north.send("a", text("cold")))
	r.ok(south.send("a", text("warm")))
	r.equal(r.nextBody(north.receiver(firstOfA, nil))+" "+r.nextBody(south.receiver(firstOfA, nil)), "cold warm")

	named := r.dial(&azure.ConnOptions{HostName: "south.example.com"})
	r.equal(named.putToken("a", access.Sign("sb://localhost/", "ops", "north-key", time.Now().Add(time.Hour))), wrong)

	r.refused(south.refusal(firstOfA, nil), "max_readers")
	r.ok(run.Reload(t.Context(), 1, load("south", "2")))
	r.equal(r.nextBody(south.receiver(firstOfA, nil)), "warm")
}
