package work

import "github.com/weir/weir/internal/log"

// Store commits c as owner, which must not be running. c must be safe to store twice.
func Store(l log.Log, owner string, c log.Commit) error {
	for {
		var err error
		if c.Lease, err = l.Claim(owner); err == nil {
			_, err = l.Commit(c).Wait()
		}
		if !Interrupted(err) {
			return err
		}
	}
}

// Establish stores the first checkpoint of an owner that has none.
func Establish(l log.Log, owner string, first func() (*log.Checkpoint, error)) error {
	return Revise(l, owner, func(stored log.Checkpoint) (*log.Checkpoint, error) {
		if stored.Data != nil {
			return nil, nil
		}
		return first()
	})
}

// Revise replaces an owner's checkpoint with what change makes of it, unless that
// is nil. It looks again under the claim, as another process may have come between.
func Revise(l log.Log, owner string, change func(log.Checkpoint) (*log.Checkpoint, error)) error {
	var c log.Commit
	for {
		stored, err := l.Checkpoint(owner)
		if err != nil {
			return err
		}
		if c.Checkpoint, err = change(stored); err != nil || c.Checkpoint == nil {
			return err
		}
		if c.Lease == (log.Lease{}) {
			if c.Lease, err = l.Claim(owner); err == nil {
				continue
			}
		} else {
			_, err = l.Commit(c).Wait()
		}
		if !Interrupted(err) {
			return err
		}
		c.Lease = log.Lease{}
	}
}

// Put stores blobs that belong to no lease.
func Put(l log.Log, c log.Commit) error {
	for {
		if _, err := l.Commit(c).Wait(); !Interrupted(err) {
			return err
		}
	}
}

// DropSpace drops all the blobs of one store of state.
func DropSpace(l log.Log, space string) error {
	blobs, err := l.Blobs()
	if err != nil {
		return err
	}
	var commit log.Commit
	for _, id := range blobs {
		if id.Space == space {
			commit.Drop = append(commit.Drop, id)
		}
	}
	if commit.Drop == nil {
		return nil
	}
	return Put(l, commit)
}
