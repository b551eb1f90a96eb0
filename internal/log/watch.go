package log

import (
	"sync"

	"github.com/weir/weir/internal/wake"
)

// Watchers is what a Log needs for Watch. The zero value is ready.
type Watchers struct {
	mu      sync.Mutex
	byTopic map[string]map[chan struct{}]struct{}
}

// Watch is Log.Watch. Signals that are not taken in time merge into one.
func (w *Watchers) Watch(topics ...string) (changed <-chan struct{}, stop func()) {
	signal := make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byTopic == nil {
		w.byTopic = map[string]map[chan struct{}]struct{}{}
	}
	for _, topic := range topics {
		if w.byTopic[topic] == nil {
			w.byTopic[topic] = map[chan struct{}]struct{}{}
		}
		w.byTopic[topic][signal] = struct{}{}
	}
	return signal, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, topic := range topics {
			delete(w.byTopic[topic], signal)
			if len(w.byTopic[topic]) == 0 {
				delete(w.byTopic, topic)
			}
		}
	}
}

// Notify signals all who watch the topic.
func (w *Watchers) Notify(topic string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for signal := range w.byTopic[topic] {
		wake.Up(signal)
	}
}
