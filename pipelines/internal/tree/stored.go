package tree

import (
	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/pipelines/internal/report"
)

// stored is a node in a definition. It remembers which text came from the
// environment, so that what is shown of a definition can leave that out.
type stored struct {
	report.Place
	Kind      Kind          `json:"kind"`
	Text      string        `json:"text,omitempty"`
	Items     []stored      `json:"items,omitempty"`
	Entries   []storedEntry `json:"entries,omitempty"`
	Written   string        `json:"written,omitempty"`
	Variables [][2]string   `json:"variables,omitempty"`
}

type storedEntry struct {
	Key   stored `json:"key"`
	Value stored `json:"value"`
}

// MarshalJSON implements [json.Marshaler].
func (n *Node) MarshalJSON() ([]byte, error) { return json.Marshal(n.stored()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Node) UnmarshalJSON(text []byte) error {
	var s stored
	err := json.Unmarshal(text, &s)
	*n = *s.node()
	return err
}

func (n *Node) stored() stored {
	s := stored{Place: n.Place, Kind: n.Kind, Text: n.Text}
	for _, item := range n.Items {
		s.Items = append(s.Items, item.stored())
	}
	for _, entry := range n.Entries {
		s.Entries = append(s.Entries, storedEntry{entry.Key.stored(), entry.Value.stored()})
	}
	for _, v := range n.variables {
		s.Written, s.Variables = n.written, append(s.Variables, [2]string{v.name, v.value})
	}
	return s
}

func (s stored) node() *Node {
	n := &Node{Place: s.Place, Kind: s.Kind, Text: s.Text, written: s.Written}
	for _, item := range s.Items {
		n.Items = append(n.Items, item.node())
	}
	for _, entry := range s.Entries {
		n.Entries = append(n.Entries, Entry{entry.Key.node(), entry.Value.node()})
	}
	for _, v := range s.Variables {
		n.variables = append(n.variables, variable{v[0], v[1]})
	}
	return n
}
