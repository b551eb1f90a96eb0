package status

// Account is what became of the events that a part did not pass on, since this process started it.
type Account struct {
	// Late and Failed are the commonest reasons, the first most of all.
	Late, Failed []Reason
	// AllSetAside says that the part had events, and could do nothing with any of them.
	AllSetAside bool
}

// Reason stands for all those of one step that differ only in their values.
type Reason struct {
	Step    string
	Example string
	Count   int64
}
