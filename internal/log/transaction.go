package log

import "time"

// Transactional is a [Log] in which a Kafka producer's open transaction holds readers back.
type Transactional interface {
	// Holding gives the transaction that a reader at these positions has come up against, or nil if none is known.
	Holding(positions []Position) *OpenTransaction
}

// OpenTransaction is one that has been neither committed nor aborted.
type OpenTransaction struct {
	Position        // of its first event in the partition
	ID       string // the transactional id; empty if the brokers do not tell
	Producer int64
	Since    time.Time
}
