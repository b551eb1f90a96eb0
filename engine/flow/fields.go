package flow

// FieldMatcher is a [Source] that names its events' fields itself, as from a
// header, and can spell them the way the Weir file does.
type FieldMatcher interface {
	// WithFields gives the source to run, given the fields that the file expects its events to have.
	WithFields(names []string) Source
}

// FieldPicker is a [Sink] whose settings name fields of its events.
type FieldPicker interface {
	Fields() []string
}
