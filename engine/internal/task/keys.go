package task

// keyBy tells the steps whether their state has keys by value, or as written.
//
// In store format 1 each spelling of a time or a number is a key of its own, and on Kafka it
// decides the key's lane. Cells cannot be merged or moved, so a pipeline goes on with the keys
// that it was born with, in all its lanes and in a replay, until it is reset.
func (t *task) keyBy(value bool) {
	t.KeysByValue = value
	t.row.KeysAsWritten, t.chain.KeysAsWritten = !value, !value
}

// KeepKeysAsWritten is for the replay of a pipeline that was born in store format 1.
func (e *Ensemble) KeepKeysAsWritten() {
	for _, lanes := range e.stages {
		for _, l := range lanes {
			l.keyBy(false)
		}
	}
}
