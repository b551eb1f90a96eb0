// Package backend meets the contracts of package service, once for the hub and once for Kafka.
package backend

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/service"
)

// Hub is a namespace whose topics are in the data folder.
type Hub struct {
	*hub.Namespace
	name string
	keys map[string]service.KeyFunc // as last set; the service makes one call at a time
}

// NewHub wraps the hub's namespace of that name.
func NewHub(name string, local *hub.Namespace) *Hub { return &Hub{Namespace: local, name: name} }

// Storage gives h as each of the contracts. The folder's name is for messages.
func (h *Hub) Storage(folder string) service.Storage {
	return service.Storage{Log: h.Namespace, Topics: h, State: h, Membership: h, Place: folder}
}

// List implements [service.Topics].
func (h *Hub) List() ([]log.Topic, error) { return h.Topics(), nil }

// CheckNew refuses nothing, as the hub takes every valid name.
func (*Hub) CheckNew(string) error { return nil }

// SetKeys implements [service.Topics].
func (h *Hub) SetKeys(keys map[string]service.KeyFunc) {
	for name := range h.keys {
		if _, kept := keys[name]; !kept {
			h.SetKey(name, nil)
		}
	}
	for name, key := range keys {
		h.SetKey(name, key)
	}
	h.keys = keys
}

// RunsElsewhere is always false, as one process at a time has a data folder.
func (*Hub) RunsElsewhere(context.Context) (bool, error) { return false, nil }

// RemoteParts names the parts that were left to processors, once a processor has made its topics here.
func (h *Hub) RemoteParts() (parts []string) {
	ofProcessor := func(t log.Topic) bool { return strings.HasPrefix(t.Name, kafkaclient.HiddenPrefix+h.name+".") }
	if !slices.ContainsFunc(h.Topics(), ofProcessor) {
		return nil
	}
	readers, _ := h.Readership()
	for _, reader := range readers.Subscriptions {
		if reader.Group != "" {
			parts = append(parts, reader.Part)
		}
	}
	return parts
}

// ChangeReaders has retention wait for both the old readers and the next while
// change runs, since that may shorten a retention.
func (h *Hub) ChangeReaders(next log.Readership, change func() error) error {
	old, stored := h.Readership()
	if err := h.SetReadership(next.With(old)); err != nil {
		return err
	}
	err := change()
	if err != nil && stored {
		next = old
	}
	return errors.Join(err, h.SetReadership(next))
}
