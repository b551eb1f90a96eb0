package node

import (
	"context"
	"io"

	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/service/api"
)

// maxBackups bounds the memory of those that run at one time.
const maxBackups = 16

// ErrBackupOnKafka says why topics on Kafka are neither backed up nor restored.
var ErrBackupOnKafka = needsHub("a backup", "The brokers hold the events, positions and state, and a data folder is only a cache: replicate or mirror them with Kafka's own tools")

// backup writes one moment of a namespace, or of all if the name is empty.
func (n *Node) backup(ctx context.Context, namespace string, to io.Writer) (backup.Summary, error) {
	if n.clusters != nil {
		return backup.Summary{}, ErrBackupOnKafka
	}
	ctx, done, err := n.enter(ctx)
	if err != nil {
		return backup.Summary{}, err
	}
	defer done()
	defer n.backups.Add(-1)
	if n.backups.Add(1) > maxBackups {
		return backup.Summary{}, api.Errorf(api.Conflict, "%d backups are under way, which is the most at a time", maxBackups)
	}
	if namespace != "" {
		if err := mustKnow("namespace", n.hub.Namespaces(), namespace); err != nil {
			return backup.Summary{}, err
		}
	}
	summary, err := n.hub.Backup(ctx, namespace, to)
	return summary, classify(err)
}

// Backup writes one moment of the visitor's namespace or, if it names none, of all in the folder.
func (v *Visitor) Backup(ctx context.Context, to io.Writer) (summary backup.Summary, err error) {
	err = v.visit(ctx, func(node *Node) (err error) {
		if node == nil {
			summary, err = v.client.Backup(ctx, to)
		} else {
			summary, err = node.backup(ctx, v.namespace, to)
		}
		return err
	})
	return summary, err
}
