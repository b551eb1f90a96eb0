package hub

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/hub/layout"
	"github.com/weir/weir/internal/store"
)

// Limits on a setting, in bytes.
const (
	MaxSettingName = 2048
	MaxSettingSize = 16 << 20
)

// SetSetting stores a small value under a name, and returns once it is durable. An empty value removes it.
func (n *Namespace) SetSetting(name string, value []byte) error {
	if name == "" || len(name) > MaxSettingName {
		return fmt.Errorf("%w: the name of a setting has 1 to %d bytes", ErrInvalid, MaxSettingName)
	}
	if len(value) > MaxSettingSize {
		return fmt.Errorf("%w: setting %q has %d bytes, and may have %d", ErrTooLarge, name, len(value), MaxSettingSize)
	}
	return n.hub.store.Write(store.Record(n.id.Key(layout.KindSetting).Text(name), value))
}

// Setting gives a setting's value, or nil if there is none. It reads the disk.
func (n *Namespace) Setting(name string) ([]byte, error) {
	value, err := n.hub.store.Get(n.id.Key(layout.KindSetting).Text(name))
	if errors.Is(err, store.ErrNotFound) || err == nil && len(value) == 0 {
		return nil, nil
	}
	return value, AsCorrupt(err)
}

// Settings gives all settings whose names have a prefix, by their whole names.
func (n *Namespace) Settings(prefix string) (map[string][]byte, error) {
	all := map[string][]byte{}
	err := n.hub.store.Records(n.id.Key(layout.KindSetting).Text(prefix), func(rest, value []byte) error {
		all[prefix+string(rest)] = value
		return nil
	})
	return all, AsCorrupt(err)
}
