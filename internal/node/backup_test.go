package node

import (
	"io"
	"log/slog"
	"testing"

	"github.com/weir/weir/internal/service"
	"github.com/weir/weir/internal/service/api"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestOnlySoManyBackupsRunAtATime(t *testing.T) {
	c, err := Connect(t.Context(), Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}, "", true)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	// Each backup starts the next from its one write, and so is still under way.
	var under int
	var nest writerFunc
	nest = func(p []byte) (int, error) {
		under++
		_, err := c.Backup(t.Context(), nest)
		return len(p), err
	}
	if _, err := c.Backup(t.Context(), nest); api.CodeOf(err) != api.Conflict || under != service.MaxBackups {
		t.Errorf("after %d backups: %v", under, err)
	}
	if _, err := c.Backup(t.Context(), io.Discard); err != nil {
		t.Errorf("once they have ended: %v", err)
	}
}
