package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weir/weir/internal/durable"
)

// folder stages its files in itself, under hidden names, so that they can be moved into place.
type folder struct {
	path  string
	swept sync.Once
}

func (f *folder) Root() string { return strings.TrimSuffix(filepath.ToSlash(f.path), "/") + "/" }

func (f *folder) Stage(owner string) (*os.File, error) {
	if err := durable.MkdirAll(f.path, 0o777); err != nil {
		return nil, err
	}
	prefix := ".weir-" + owner + "-"
	f.swept.Do(func() {
		entries, _ := os.ReadDir(f.path) // what is left over does no harm
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), prefix) {
				_ = os.Remove(filepath.Join(f.path, entry.Name()))
			}
		}
	})
	return os.OpenFile(filepath.Join(f.path, prefix+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
}

func (f *folder) Put(_ context.Context, name string, staged *os.File, _ int64) error {
	path := filepath.FromSlash(name)
	if err := errors.Join(staged.Sync(), staged.Close(), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
		return err
	}
	err := os.Link(staged.Name(), path) // unlike a rename, it never replaces a file
	if err != nil && !errors.Is(err, fs.ErrExist) {
		err = os.Rename(staged.Name(), path) // some file systems have no links
	}
	for last := false; err == nil && !last; {
		last = len(path) <= len(f.path)
		path = filepath.Dir(path)
		err = durable.SyncFolder(path)
	}
	return err
}

func (f *folder) Size(_ context.Context, name string) (int64, error) {
	info, err := os.Stat(name)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *folder) List(ctx context.Context, visit func(string, int64) error) error {
	if _, err := os.Stat(f.path); err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(f.path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return errors.Join(err, ctx.Err())
		}
		size, err := f.Size(ctx, f.Root()+name)
		if err != nil {
			return err
		}
		return visit(f.Root()+name, size)
	})
}

func (f *folder) Read(_ context.Context, name string, p []byte, offset int64) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(p, offset)
	return err
}
