package access

import "time"

// OpenShared is Open for a namespace that several processes serve. They share
// its revocations, and each keeps meters of its own.
func OpenShared(name string, shared, own Store, now func() time.Time) (*Namespace, error) {
	return Open(name, splitStore{shared, own}, now)
}

type splitStore struct{ shared, own Store }

func (s splitStore) of(name string) Store {
	if name == usageSetting {
		return s.own
	}
	return s.shared
}

func (s splitStore) Settings(prefix string) (map[string][]byte, error) {
	return s.of(prefix).Settings(prefix)
}

func (s splitStore) SetSetting(name string, value []byte) error {
	return s.of(name).SetSetting(name, value)
}

// Refresh takes in the revocations as other processes have left them, and ends the grants that they stop.
func (n *Namespace) Refresh() error {
	n.storing.Lock()
	defer n.storing.Unlock()
	stored := newNamespace(n.name, n.store, n.now)
	if err := stored.loadRevocations(); err != nil {
		return err
	}
	n.revocations.Lock()
	n.revoked = stored.revoked
	n.revocations.Unlock()
	n.review()
	return nil
}
