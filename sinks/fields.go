package sinks

// Fields makes the file sink a flow.FieldPicker.
func (s fileSink) Fields() []string { return s.columns }
