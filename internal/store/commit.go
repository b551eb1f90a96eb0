package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// MaxWeight bounds one job. Badger refuses a transaction of over 15% of its
	// memory table, or of more entries than that many bytes make at 96 each.
	MaxWeight = memTableSize*15/100 - 16<<10
	// MaxBytes bounds the values of one job.
	MaxBytes = 1 << 30

	maxGroupBytes  = 8 << 20
	maxQueuedBytes = 16 << 20
	maxQueuedJobs  = 4096
)

// Job is a set of changes that are stored together or not at all.
//
// Badger syncs once for each transaction, so one loop takes all the jobs that
// are waiting and commits them as one. It calls each job's Prepare in the
// order of submission, commits, and calls each Done in the same order; a job
// that is refused has its Done called at once. A Prepare can therefore build on
// what earlier ones decided, with no lock and no way back: if a commit
// fails, the store has failed, and no later job is prepared.
type Job struct {
	Entries []Entry
	// Prepare adds entries that depend on the jobs before it, or refuses the job. It may be nil.
	Prepare func(entries []Entry) ([]Entry, error)
	// Weight and Bytes are at least those of the entries that Prepare adds.
	Weight, Bytes int
	// Grows says to refuse the job when the disk is nearly full. Any job is refused when it is quite full.
	Grows bool
	// Done gets nil once the job is durable. Like Prepare, it must be quick and must not submit.
	Done func(error)
}

// Submit queues jobs, which share a sync if they fit. It waits only while too much is queued already.
func (s *Store) Submit(jobs ...Job) {
	for i := range jobs {
		for _, e := range jobs[i].Entries {
			jobs[i].Weight += e.Weight()
			jobs[i].Bytes += len(e.value)
		}
	}
	s.mu.Lock()
	for !s.closed && (s.queuedBytes >= maxQueuedBytes || len(s.queue) >= maxQueuedJobs) {
		s.room.Wait()
	}
	closed := s.closed
	if !closed {
		for i := range jobs {
			s.queue = append(s.queue, &jobs[i])
			s.queuedBytes += jobs[i].Bytes
		}
		s.work.Signal()
	}
	s.mu.Unlock()
	if closed {
		for _, job := range jobs {
			job.Done(ErrClosed)
		}
	}
}

// Start submits a job whose Done may be nil, and gives a way to wait for it once.
func (s *Store) Start(job Job) (wait func() error) {
	outcome, done := make(chan error, 1), job.Done
	job.Done = func(err error) {
		if done != nil {
			done(err)
		}
		outcome <- err
	}
	s.Submit(job)
	return func() error { return <-outcome }
}

// Do submits a job whose Done may be nil, and waits for it.
func (s *Store) Do(job Job) error { return s.Start(job)() }

// Write stores entries together, and waits until they are durable.
func (s *Store) Write(entries ...Entry) error { return s.Do(Job{Entries: entries}) }

func (s *Store) commitLoop() {
	var entries []Entry
	for group := s.nextGroup(); len(group) > 0; group = s.nextGroup() {
		free := s.free()
		accepted := group[:0]
		var bytes int64
		for _, job := range group {
			size := int64(job.Bytes + job.Weight)
			noRoom := s.admit(job, bytes+size, free)
			all, err := s.prepare(job, entries, noRoom)
			if err != nil {
				job.Done(err)
				continue
			}
			entries = all
			accepted = append(accepted, job)
			bytes += size
		}
		err := s.commit(entries)
		for _, job := range accepted {
			job.Done(err)
		}
		s.resizeReserve(bytes)
		clear(group)
		clear(entries)
		entries = entries[:0]
	}
}

// nextGroup waits for jobs. It gives none when the store is closed and all are done.
func (s *Store) nextGroup() []*Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) == 0 && !s.closed {
		s.work.Wait()
	}
	var n, weight, bytes int
	for _, job := range s.queue {
		fits := weight+job.Weight <= MaxWeight && bytes+job.Bytes <= maxGroupBytes
		if n > 0 && !fits {
			break
		}
		n++
		weight += job.Weight
		bytes += job.Bytes
	}
	group := s.queue[:n:n]
	s.queue = s.queue[n:]
	s.queuedBytes -= bytes
	s.room.Broadcast()
	return group
}

// prepare adds a job's entries to those of its group, or says why it is refused.
func (s *Store) prepare(job *Job, entries []Entry, noRoom error) ([]Entry, error) {
	if err := s.failed(); err != nil {
		return nil, err
	}
	switch {
	case job.Weight > MaxWeight:
		return nil, fmt.Errorf("%w: one commit holds about %d batches, blobs and records, and this has about %d",
			ErrTooLarge, MaxWeight/EntryWeight, job.Weight/EntryWeight)
	case job.Bytes > MaxBytes:
		return nil, fmt.Errorf("%w: one commit holds %d bytes, and this has %d", ErrTooLarge, MaxBytes, job.Bytes)
	case noRoom != nil:
		return nil, noRoom
	}
	for _, e := range job.Entries {
		if len(e.value) > MaxValue {
			return nil, fmt.Errorf("%w: one value holds %d bytes, and this has %d", ErrTooLarge, MaxValue, len(e.value))
		}
	}
	if job.Prepare != nil {
		var err error
		entries, err = job.Prepare(entries)
		if err != nil {
			return nil, err
		}
	}
	return append(entries, job.Entries...), nil
}

func (s *Store) commit(entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	began := time.Now()
	padToFit(entries)
	if version, err := s.transact(entries); err != nil {
		s.options.Logger.Error("a commit failed, and the store takes no more", "cause", err)
		s.fail(err)
	} else if s.failed() == nil {
		s.setHighWater(version)
	}
	if s.options.Committed != nil {
		s.options.Committed(time.Since(began))
	}
	return s.failed()
}

// padToFit makes entries fit one transaction. A value under the threshold counts
// in full and a larger one hardly at all, so it pads small bulk values.
func padToFit(entries []Entry) {
	excess := -MaxWeight
	for _, e := range entries {
		excess += e.size()
	}
	for i := 0; excess > 0 && i < len(entries); i++ {
		if e := &entries[i]; e.bulk && len(e.value) < valueThreshold {
			excess -= len(e.value)
			e.pad()
		}
	}
}

func valueLogBytes(entries []Entry) (bytes int) {
	for _, e := range entries {
		if len(e.value) >= valueThreshold {
			bytes += len(e.value)
		}
	}
	return bytes
}

// transact writes entries in one transaction, and gives the version that Badger stored them under.
func (s *Store) transact(entries []Entry) (version uint64, err error) {
	// Compaction drops deletions, and the tables would then not show that this commit has reached them.
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.value != nil }) {
		entries = append(slices.Clip(entries), Record([]byte(anchorKey), nil))
	}
	s.syncer.Expect(valueLogBytes(entries))
	synced := s.syncer.Writes()
	err = s.db.Update(func(txn *badger.Txn) (err error) {
		version = txn.ReadTs() + 1 // nobody else commits
		for _, e := range entries {
			if e.value == nil {
				err = txn.Delete(e.key)
			} else {
				err = txn.SetEntry(badger.NewEntry(e.key, e.value).WithMeta(e.meta))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && s.syncer.Writes() == synced {
		err = errors.New("this version of Badger does not let its writes be synced")
	}
	return version, err
}
