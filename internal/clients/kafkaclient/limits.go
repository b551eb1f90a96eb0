package kafkaclient

// What a Weir file must keep to, for its topics to fit on Kafka.
const (
	// MaxName is the length of the longest name that Kafka allows a topic.
	MaxName = 249
	// HiddenPrefix, after a file's own prefix, starts the names of the topics that Weir keeps for itself.
	HiddenPrefix = "weir."

	// MaxRequest is what a hub takes in one Produce, and less than Kafka does.
	MaxRequest = 16 << 20
	// Framing is room for a batch's own bytes and for Weir's headers.
	Framing = 16 << 10
	// MaxEventSize is the largest event that can be written.
	MaxEventSize = MaxRequest - 2*Framing
)
