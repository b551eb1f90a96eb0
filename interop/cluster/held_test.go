package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/interop/internal/harness"
)

func anOpenTransactionIsNamed(t *testing.T, s site) {
	p := newProcess(t, s.section()+"topics: {orders: {}}\npipelines: {job: {from: orders, to: copies}}\n").start()
	p.awaitLog(takingOver, 0)
	producer := s.client(t, kgo.TransactionalID(s.prefix+"billing"), kgo.TransactionTimeout(5*time.Minute))
	harness.Must(t, producer.BeginTransaction())
	harness.Must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: s.prefix + "orders", Value: []byte("{}")}).FirstErr())

	awaitStatus := func(words string) {
		harness.Eventually(t, func() error {
			if status := strings.Join(p.weir("status"), "\n"); !strings.Contains(status, words) {
				return fmt.Errorf("no %q in:\n%s", words, status)
			}
			return nil
		})
	}
	awaitStatus(fmt.Sprintf("held by the open Kafka transaction %q", s.prefix+"billing"))
	harness.Must(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
	awaitStatus("pipeline  waiting")
}
