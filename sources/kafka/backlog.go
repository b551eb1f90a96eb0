package kafka

import (
	"fmt"
	"time"

	"github.com/weir/weir/engine/flow"
)

// maxStall is how long a partition counts as behind while it gives nothing.
// Its last offsets may hold no record, and then nothing would ever say that it is read.
const maxStall = time.Minute

// backlog tells the feed which partitions have records that are yet to be read, so that clocks wait for them.
type backlog struct {
	inputs flow.Inputs
	since  map[string]time.Time // when each such partition was last heard of
}

func inputName(topic string, partition int32) string { return fmt.Sprintf("%s/%d", topic, partition) }

func (b *backlog) set(input string, behind bool) {
	b.inputs.Behind(input, behind)
	if behind {
		b.since[input] = time.Now()
	} else {
		delete(b.since, input)
	}
}

func (b *backlog) dropStalled() {
	for input, since := range b.since {
		if time.Since(since) > maxStall {
			b.set(input, false)
		}
	}
}
