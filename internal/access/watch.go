package access

import "time"

type watch struct {
	grant *Grant
	end   func(error)
	timer *time.Timer // nil if the grant does not expire
}

// Watch calls end, at most once, when the grant ends; at once if it has. A door
// closes the connection or stream there. end may run on any goroutine, and must
// not block. Call stop when the client has gone.
func (g *Grant) Watch(end func(cause error)) (stop func()) {
	n, w := g.namespace, &watch{grant: g, end: end}
	n.watching.Lock()
	n.watches[w] = struct{}{}
	if !g.expires.IsZero() {
		w.timer = time.AfterFunc(g.expires.Sub(n.now()), func() { n.check(w) })
	}
	n.watching.Unlock()
	n.check(w)
	return func() { n.unwatch(w) }
}

func (n *Namespace) check(w *watch) {
	if err := w.grant.Err(); err != nil {
		if n.unwatch(w) {
			w.end(err)
		}
		return
	}
	// The timer may have been early, since the wall clock can be set back.
	n.watching.Lock()
	defer n.watching.Unlock()
	if _, watched := n.watches[w]; watched && w.timer != nil {
		w.timer.Reset(w.grant.expires.Sub(n.now()))
	}
}

func (n *Namespace) unwatch(w *watch) (watched bool) {
	n.watching.Lock()
	defer n.watching.Unlock()
	_, watched = n.watches[w]
	delete(n.watches, w)
	if w.timer != nil {
		w.timer.Stop()
	}
	return watched
}

// review ends the watches whose grants have ended.
func (n *Namespace) review() {
	var ended []*watch
	n.watching.Lock()
	for w := range n.watches {
		if w.grant.Err() != nil {
			ended = append(ended, w)
		}
	}
	n.watching.Unlock()
	for _, w := range ended {
		n.check(w)
	}
}
