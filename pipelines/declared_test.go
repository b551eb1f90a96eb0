package pipelines_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
)

func TestAUsersStepCanDeclareThatItFilters(t *testing.T) {
	const file = `
topics: {in: {}}
pipelines:
  p:
    from: in
    steps:
      - window: {tumbling: 1h, early: 1m}
      - aggregate: {n: count()}
      - only: final
      - window: {tumbling: 1d}
      - aggregate: {n: sum(n)}
    to: out
`
	for _, declares := range []bool{true, false} {
		only := flow.NewStep(flow.Spec{Name: "only"}, func(when flow.Formula, b flow.Builder) flow.Stage {
			stage := flow.Stage{Open: func(flow.Env) flow.Operator { return nil }}
			if declares {
				stage.Filter = b.Expr(when)
			}
			return stage
		})
		refused := strings.Contains(findings(file, only), "filter: final")
		if refused == declares {
			t.Errorf("the step declares its filter: %v, and the second window is refused: %v", declares, refused)
		}
	}
}

type localSource struct{ flow.Source }

func (localSource) Finite() bool { return false }
func (localSource) Local()       {}

func TestSourcesThatOnlyOneProcessHasAreRefusedOnKafka(t *testing.T) {
	port := flow.NewSource(flow.Spec{Name: "port"}, func(struct{}, flow.Checker) flow.Source { return localSource{} })
	for _, kind := range []string{"port", "stdin"} {
		got := findings("kafka: {brokers: 'localhost:9092'}\nsources: {s: {"+kind+": {}, to: in}}\n", port)
		if !strings.Contains(got, `"`+kind+`" cannot be used on Kafka`) {
			t.Errorf("%s got %q", kind, got)
		}
	}
}
