package records

// Local implements [flow.Local]: another process has another standard input.
func (stdinSource) Local() {}
