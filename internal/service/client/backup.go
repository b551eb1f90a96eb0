package client

import (
	"context"
	"io"
	"net/http"

	"github.com/weir/weir/internal/backup"
)

// Backup copies a backup from the hub, and checks it on the way. Once it has
// written anything its error has no code, so that nobody asks again.
func (c *Client) Backup(ctx context.Context, to io.Writer) (backup.Summary, error) {
	response, err := c.send(ctx, request{method: http.MethodGet, path: "/backup"})
	if err != nil {
		return backup.Summary{}, err
	}
	defer response.Body.Close()
	summary, err := backup.Check(io.TeeReader(response.Body, to))
	if err != nil {
		err = orCanceled(ctx, err)
	}
	return summary, err
}
