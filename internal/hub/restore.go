package hub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/weir/weir/internal/backup"
	"github.com/weir/weir/internal/store"
)

// Restore adds a backup's namespaces to a hub that is not in use, and that does
// not sweep. After an error the store holds a part of them, and is of no use.
func (h *Hub) Restore(ctx context.Context, from io.Reader) (backup.Summary, error) {
	r, err := backup.NewReader(from)
	if err != nil {
		return backup.Summary{}, err
	}
	if found := r.Summary.StoreFormat; found > store.Format {
		return r.Summary, fmt.Errorf(
			"the backup is of a store with format %d, and this Weir reads format %d at most; use a newer Weir",
			found, store.Format)
	}
	var n *Namespace
	filler := h.store.Filler()
	err = r.Each(func(e backup.Entry) (err error) {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case e.Kind == backup.Namespace && slices.Contains(h.Namespaces(), string(e.Key)):
			return fmt.Errorf("%w: an earlier backup has the namespace %q too", ErrConflict, e.Key)
		case e.Kind == backup.Namespace:
			n, err = h.Namespace(string(e.Key))
			return err
		case !inNamespace(e.Key[0]):
			return fmt.Errorf("the backup has the key %q, which is not one of a namespace", e.Key)
		}
		k := append(n.id.Key(e.Key[0]), e.Key[1:]...)
		if e.Kind == backup.Batch {
			return filler.Add(store.SelfChecked(k, bytes.Clone(e.Value)))
		}
		return filler.Add(store.Record(k, e.Value))
	})
	if err == nil {
		err = filler.Finish()
	}
	for _, name := range r.Summary.Namespaces {
		if err == nil {
			err = h.byName()[name].resume()
		}
	}
	return r.Summary, err
}

// Reload loads a store that has been filled through [Hub.Store] with an earlier moment of another.
// The hub must be new and not in use.
func (h *Hub) Reload() error {
	if err := h.load(); err != nil {
		return err
	}
	var errs []error
	for _, n := range h.byName() {
		errs = append(errs, n.skipProducerIDs())
	}
	return errors.Join(errs...)
}

// resume loads a namespace that has just been restored.
func (n *Namespace) resume() error {
	if err := n.load(); err != nil {
		return err
	}
	return n.skipProducerIDs()
}
