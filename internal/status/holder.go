package status

// Queue is the role of a [Holder] that is a queue.
const Queue Role = "queue"

// Holder is a part for which a topic keeps events beyond its retention or size.
type Holder struct {
	Role Role   `json:"role"`
	Part string `json:"part"`
	// Unread counts the topic's offsets that the part has yet to read, or to settle.
	Unread int64 `json:"unread"`
}
