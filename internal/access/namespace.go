package access

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/plan"
)

// Rules is what a Weir file says of access. It must not change once given.
type Rules struct {
	// Policies is empty when anyone who can connect may do anything.
	Policies []plan.Policy
	// Anonymous allows that beyond loopback too.
	Anonymous bool
	// Units is the number of throughput units, or 0 for no limit.
	Units int
}

// RulesOf picks the rules out of a plan.
func RulesOf(p *plan.Plan) Rules {
	return Rules{Policies: p.Access, Anonymous: p.Listen != nil && p.Listen.Anonymous, Units: p.ThroughputUnits}
}

func (r *Rules) policy(name string) *plan.Policy {
	for i := range r.Policies {
		if r.Policies[i].Name == name {
			return &r.Policies[i]
		}
	}
	return nil
}

// Store keeps revocations and meters across restarts. An empty value removes a setting.
type Store interface {
	Settings(prefix string) (map[string][]byte, error)
	SetSetting(name string, value []byte) error
}

// Namespace is one namespace's keys, revocations, quota and meters, which all
// of its doors share. It is safe for concurrent use.
type Namespace struct {
	name   string
	store  Store
	now    func() time.Time
	rules  atomic.Pointer[Rules]
	quota  quota
	meters meters

	storing sync.Mutex // keeps the store and memory in the same order; comes before the others

	revocations sync.RWMutex
	revoked     map[revocation]string // to the name as it was given

	watching sync.Mutex
	watches  map[*watch]struct{}
}

func newNamespace(name string, store Store, now func() time.Time) *Namespace {
	n := &Namespace{name: name, store: store, now: now, revoked: map[revocation]string{}, watches: map[*watch]struct{}{}}
	n.meters.usage = Usage{Since: now().UTC(), Policies: map[string]Meter{}, Publishers: map[string]Meter{}}
	n.rules.Store(&Rules{})
	return n
}

// Open reads what is stored of a namespace. It has no rules until [Namespace.Configure].
func Open(name string, store Store, now func() time.Time) (*Namespace, error) {
	n := newNamespace(name, store, now)
	if err := n.loadRevocations(); err != nil {
		return nil, err
	}
	return n, n.loadUsage()
}

// Configure puts rules in force at once, and ends the grants that they no longer give.
func (n *Namespace) Configure(rules Rules) {
	n.rules.Store(&rules)
	n.quota.resize(n.now(), rules.Units)
	n.review()
}

func fold(name string) string { return strings.ToLower(name) }
