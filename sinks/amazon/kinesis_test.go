package amazon

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/internal/clients/awsclient/awstest"
	"github.com/weir/weir/internal/clients/message/messagetest"
)

func TestThrottledRecordsAloneAreSentAgain(t *testing.T) {
	for _, keepOrder := range []bool{true, false} {
		dice, got, largest := rand.New(rand.NewPCG(1, 2)), map[string][]string{}, 0
		s := awstest.Serve(t, func(_ string, r awstest.Request) any {
			largest = max(largest, len(r.Records))
			var results []awstest.Object
			for _, record := range r.Records {
				if dice.IntN(200) == 0 {
					results = append(results, awstest.Object{"ErrorCode": "ProvisionedThroughputExceededException"})
				} else {
					results, got[record.PartitionKey] = append(results, awstest.Object{"SequenceNumber": "1"}), append(got[record.PartitionKey], string(record.Data))
				}
			}
			return awstest.Object{"Records": results}
		})
		r := messagetest.Start(t, parts, "topics: {out: }\nsinks: {s: {from: out, "+s.Kinesis(fmt.Sprint("keep_order: ", keepOrder))+"}}", 0)
		events, want := keyed(1200, 40)
		messagetest.Publish(t, r, "out", events...)
		r.Settle(false)
		s.Do(func() {
			if !keepOrder {
				messagetest.Same(t, "the largest request", largest, 500)
				for key := range want {
					slices.Sort(got[key])
					slices.Sort(want[key])
				}
			}
			messagetest.Same(t, "records", got, want)
		})
	}
}
