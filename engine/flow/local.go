package flow

// Local is a [Source] whose input only its own process has, as with standard input.
// A file that runs on Kafka cannot have one, since a source may move between processes there.
type Local interface {
	Local()
}
