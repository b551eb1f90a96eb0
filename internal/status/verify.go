package status

// VerifyReport is what a check of a store has found. The JSON names are those of weir verify --json.
type VerifyReport struct {
	// Whole counts what has passed.
	Whole Inventory `json:"whole"`
	// Files is the damage that keeps the store from opening.
	Files []string `json:"files,omitempty"`
	// Damage is what that, or damage to a value, has cost. Unlisted counts the entries beyond [MaxDamage].
	Damage   []Damage `json:"damage,omitempty"`
	Unlisted int      `json:"unlisted,omitempty"`
	// Salvaged is the events that an earlier salvage left out. They are no damage to this store.
	Salvaged []Damage `json:"salvaged,omitempty"`
}

// MaxDamage is the most entries that a [VerifyReport] lists.
const MaxDamage = 10_000

// Damaged reports whether anything is wrong.
func (v VerifyReport) Damaged() bool { return len(v.Files)+len(v.Damage) > 0 }

// Inventory counts what a store holds.
type Inventory struct {
	Topics  int64 `json:"topics"`
	Events  int64 `json:"events"`
	Records int64 `json:"records"` // checkpoints, offsets, settings and the like
	Blobs   int64 `json:"blobs"`   // of pipelines' state
	Bytes   int64 `json:"bytes"`
}

// Damage is either events or something else.
type Damage struct {
	Namespace string `json:"namespace"`
	*Span
	What  string `json:"what,omitempty"`
	Cause string `json:"cause"`
	// Afterwards says what this means for a salvaged store, and what to do about it.
	Afterwards string `json:"afterwards,omitempty"`
}

// Span is offsets of a partition. It includes both ends.
type Span struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	First     int64  `json:"first"`
	Last      int64  `json:"last"`
}
