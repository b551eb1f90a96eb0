package flow

// Piped is a finite [Source] that may pass events on as they happen, as a pipe does.
// Clocks wait for a finite source to end, unless such a one turns out to be live.
type Piped interface {
	Piped() bool
}

// Merger is a [Source] that reads several inputs, each in an order of its own,
// such as the partitions of a Kafka topic. It tells [InputsOf] its feed about
// them, and clocks then wait for the slowest one that has a backlog.
type Merger interface {
	Merges() bool
}

// Inputs is told of a [Merger]'s inputs. What it has heard is stored with the next Commit.
type Inputs interface {
	// Behind says whether an input has events that have not been added yet. Say
	// so for all that have, before adding the events of any.
	Behind(input string, behind bool)
	// From names the input of the events that are added from now on.
	From(input string)
}

// InputsOf gives the Inputs of a feed. For a feed that keeps no clocks, they do nothing.
func InputsOf(feed Feed) Inputs {
	if inputs, ok := feed.(Inputs); ok {
		return inputs
	}
	return ignoredInputs{}
}

type ignoredInputs struct{}

func (ignoredInputs) Behind(string, bool) {}
func (ignoredInputs) From(string)         {}
