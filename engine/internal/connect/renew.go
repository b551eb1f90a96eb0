package connect

import (
	"strings"

	"github.com/weir/weir/engine/internal/work"
	"github.com/weir/weir/internal/log"
)

// RenewSinks makes every sink take a new ID at its next start. Its positions stay.
func RenewSinks(l log.Log) error {
	owners, err := l.Owners()
	if err != nil {
		return err
	}
	for _, owner := range owners {
		if !strings.HasPrefix(owner, sinkOwner("")) {
			continue
		}
		err := work.Revise(l, owner, func(stored log.Checkpoint) (*log.Checkpoint, error) {
			r, err := parseRecord(owner, stored.Data)
			if err != nil {
				return nil, err
			}
			r.ID = ""
			return r.checkpoint(stored.Positions)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
