package state

import (
	"sync"
	"sync/atomic"
)

// Budget is the memory that the stores of a process share.
//
// A store may always use an equal share, and beyond that whatever the others do
// not hold. Memory is freed only by its own store's Save, so when a store claims
// a share that was lent out, the borrower turns Full and the budget is exceeded
// until it has saved. That way an idle borrower never starves a busy store.
type Budget struct {
	limit int64 // of live memory

	mu       sync.Mutex
	held     int64
	accounts map[*account]struct{}
}

// NewBudget makes a budget of that many bytes of the process's memory.
func NewBudget(bytes int64) *Budget {
	// The garbage collector lets the heap grow to twice what is live.
	return &Budget{limit: max(bytes, 0) / 2, accounts: map[*account]struct{}{}}
}

// account is one store's part of a budget.
type account struct {
	budget *Budget
	held   int64 // guarded by budget.mu
	// allowed is how much the store may use before it has to ask again.
	allowed atomic.Int64
}

func (b *Budget) open() *account {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := &account{budget: b}
	b.accounts[a] = struct{}{}
	return a
}

// reserve records that the store holds used bytes that it could free and fixed
// bytes that it cannot, and returns the limit on used.
func (a *account) reserve(fixed, used int64) (room int64) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	others := b.held - a.held
	equal := b.limit / int64(max(len(b.accounts), 1))
	share := max(equal, b.limit-others)
	// Even when indexes alone fill the share, there must be room to work in.
	room = max(share-fixed, share/4)

	allowed := min(room, used+room/32)
	a.allowed.Store(allowed)
	a.held = fixed + max(used, allowed)
	b.held = others + a.held
	if b.held > b.limit {
		for other := range b.accounts {
			if other != a && other.held > equal {
				other.allowed.Store(0)
			}
		}
	}
	return room
}

func (a *account) close() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held -= a.held
	a.held = 0
	delete(b.accounts, a)
}
