package service

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/weir/weir/engine"
	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/verify"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

// Store serves the calls that concern a whole data folder.
type Store struct {
	Hub   *hub.Hub
	Calls *Calls
	// OnKafka means that the folder is only a cache.
	OnKafka bool

	backups atomic.Int32 // under way
}

// MaxBackups bounds the memory that backups take, by limiting how many run at one time.
const MaxBackups = 16

// ErrBackupOnKafka says why topics on Kafka are neither backed up nor restored.
var ErrBackupOnKafka = NeedsHub("a backup",
	"The brokers hold the events, positions and state, and a data folder is only a cache: "+
		"replicate or mirror them with Kafka's own tools")

// Backup writes one moment of a namespace, or of all if the name is empty.
func (s *Store) Backup(ctx context.Context, namespace string, to io.Writer) (backup.Summary, error) {
	if s.OnKafka {
		return backup.Summary{}, ErrBackupOnKafka
	}
	ctx, done, err := s.Calls.Begin(ctx)
	if err != nil {
		return backup.Summary{}, err
	}
	defer done()
	defer s.backups.Add(-1)
	running := s.backups.Add(1)
	if running > MaxBackups {
		return backup.Summary{}, api.Errorf(api.Conflict, "%d backups are under way, which is the most at a time",
			MaxBackups)
	}
	if namespace != "" {
		if err := MustKnow("namespace", s.Hub.Namespaces(), namespace); err != nil {
			return backup.Summary{}, err
		}
	}
	summary, err := s.Hub.Backup(ctx, namespace, to)
	return summary, Classify(err)
}

// ErrVerifyOnKafka says why a cache is not verified.
var ErrVerifyOnKafka = NeedsHub("weir verify",
	"The brokers hold the events, positions and state. A data folder is only a cache: delete it if it is damaged")

// Verify checks a namespace, or all if the name is empty.
func (s *Store) Verify(ctx context.Context, namespace string) (status.VerifyReport, error) {
	if s.OnKafka {
		return status.VerifyReport{}, ErrVerifyOnKafka
	}
	ctx, done, err := s.Calls.Begin(ctx)
	if err != nil {
		return status.VerifyReport{}, err
	}
	defer done()
	report, err := verify.Hub(ctx, s.Hub, VerifyOptions(namespace))
	return report, Classify(err)
}

// VerifyOptions says how to check a namespace, or all if the name is empty.
func VerifyOptions(namespace string) verify.Options {
	return verify.Options{Namespace: namespace, Needs: engine.NeededBlobs}
}
