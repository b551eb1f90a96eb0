package node

import (
	"context"
	"io"

	"github.com/weir/weir/internal/backup"
)

// Backup writes one moment of the connection's namespace or, if it names none, of all in the folder.
func (c *Conn) Backup(ctx context.Context, to io.Writer) (summary backup.Summary, err error) {
	err = c.withNode(ctx, func(node *Node) (err error) {
		if node == nil {
			summary, err = c.client.Backup(ctx, to)
		} else {
			summary, err = node.store.Backup(ctx, c.namespace, to)
		}
		return err
	})
	return summary, err
}
