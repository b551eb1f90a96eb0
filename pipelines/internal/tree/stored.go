package tree

import "github.com/segmentio/encoding/json"

// stored is a node in a definition. It remembers which text came from the
// environment, so that what is shown of a definition can leave that out.
type stored struct {
	exported
	Written   string      `json:"written,omitempty"`
	Variables [][2]string `json:"variables,omitempty"`
}

type exported Node

// MarshalJSON implements [json.Marshaler].
func (n *Node) MarshalJSON() ([]byte, error) {
	s := stored{exported: exported(*n)}
	for _, v := range n.variables {
		s.Written, s.Variables = n.written, append(s.Variables, [2]string{v.name, v.value})
	}
	return json.Marshal(s)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Node) UnmarshalJSON(text []byte) error {
	var s stored
	err := json.Unmarshal(text, &s)
	*n = Node(s.exported)
	for _, v := range s.Variables {
		n.written, n.variables = s.Written, append(n.variables, variable{v[0], v[1]})
	}
	return err
}
