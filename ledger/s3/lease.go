package s3

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/ledger/internal/wait"
)

// S3 has no locks. Whoever wants the store first puts a lease, then lists the
// leases: of two who do so at once, at least one sees the other.
const leaseDir = "leases"

// role is what a lease is for. It begins the lease's name.
type role string

const (
	asWriter  role = "writer"  // gives way to nobody; a remover that lists it waits for it
	asMerger  role = "merger"  // gives way to a merger or a remover
	asRemover role = "remover" // gives way to a remover
)

// leaseTime is how long, by the server's clock, others honour a lease that is
// not renewed. Its holder trusts it for half as long, by its own.
var leaseTime = time.Minute

const releaseTimeout = 5 * time.Second

var errLeaseLost = errors.New("the lease on the store ran out, because the server or this process was stalled")

type lease struct {
	client *client
	name   string
	stop   func() // ends the renewals, and waits for that
	// unneeded marks a lease that was never put and always holds, because no remover can come.
	unneeded bool
	// duringRemoval is set if a remover had a lease when this one was taken.
	duringRemoval bool

	mu      sync.Mutex
	renewed time.Time // when the last successful put was sent
}

// announce puts a lease and keeps renewing it.
func announce(ctx context.Context, c *client, r role) (*lease, error) {
	l := &lease{client: c, name: string(r) + "-" + strings.ToLower(rand.Text()), renewed: time.Now(), stop: func() {}}
	if err := c.put(ctx, l.path(), []byte(r)); err != nil {
		if ctx.Err() != nil {
			l.release() // the put may have arrived all the same
		}
		return nil, err
	}
	renewing, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	l.stop = func() { cancel(); done.Wait() }
	every := leaseTime / 8
	done.Go(func() {
		for wait.Sleep(renewing, every) == nil {
			sent := time.Now()
			// A lease that has lapsed stays lost: someone may have acted on that.
			if c.put(renewing, l.path(), []byte(r)) == nil && l.check() == nil {
				l.mu.Lock()
				l.renewed = sent
				l.mu.Unlock()
			}
		}
	})
	return l, nil
}

func (l *lease) path() string { return path.Join(leaseDir, l.name) }

// check returns an error unless the lease has held without a break.
func (l *lease) check() error {
	if l.unneeded {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// The wall clock also counts the time for which the machine was suspended.
	if max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) > leaseTime/2 {
		return errLeaseLost
	}
	return nil
}

// guard returns a context that ends soon after the lease is lost.
func (l *lease) guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	every := leaseTime / 60
	var done sync.WaitGroup
	done.Go(func() {
		for wait.Sleep(ctx, every) == nil {
			if l.check() != nil {
				cancel()
			}
		}
	})
	return ctx, func() { cancel(); done.Wait() }
}

// release ends the lease. If that fails it runs out by itself.
func (l *lease) release() {
	if l.unneeded {
		return
	}
	l.stop()
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_ = l.client.remove(ctx, l.path())
}

// others returns the names of the other leases in force, by role, and clears away those that have run out.
func (l *lease) others(ctx context.Context) (map[role][]string, error) {
	leases, err := l.client.list(ctx, leaseDir, "")
	if err != nil {
		return nil, err
	}
	var now time.Time // or a little earlier, which errs on the safe side
	for _, o := range leases {
		if o.name == l.name {
			now = o.modified
		}
	}
	if now.IsZero() {
		return nil, errors.New("the server does not list an object that was just put, so it cannot keep a store safely")
	}
	roles := map[role][]string{}
	for _, o := range leases {
		if now.Sub(o.modified) > leaseTime {
			_ = l.client.remove(ctx, path.Join(leaseDir, o.name)) // it counts for nothing either way
		} else if r, _, _ := strings.Cut(o.name, "-"); o.name != l.name {
			roles[role(r)] = append(roles[role(r)], o.name)
		}
	}
	return roles, l.check()
}

// try takes a lease, or returns nil if it has to give way.
func try(ctx context.Context, c *client, r role) (*lease, error) {
	l, err := announce(ctx, c, r)
	if err != nil {
		return nil, err
	}
	others, err := l.others(ctx)
	l.duringRemoval = others[asRemover] != nil
	if err != nil || r != asWriter && l.duringRemoval || r == asMerger && others[asMerger] != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

// outwait waits for the end of the leases that a role has now, and not for any that are taken meanwhile.
func (l *lease) outwait(ctx context.Context, r role) error {
	others, err := l.others(ctx)
	for awaited := others[r]; err == nil && len(awaited) > 0; {
		if err := wait.Sleep(ctx, leaseTime/600); err != nil {
			return err
		}
		others, err = l.others(ctx)
		awaited = slices.DeleteFunc(awaited, func(name string) bool { return !slices.Contains(others[r], name) })
	}
	return err
}

// acquire waits for a lease.
func acquire(ctx context.Context, c *client, r role) (*lease, error) {
	if r == asWriter && c.noRemover {
		return &lease{unneeded: true}, nil
	}
	for {
		if l, err := try(ctx, c, r); l != nil || err != nil {
			return l, err
		}
		if err := wait.Sleep(ctx, leaseTime/600+mathrand.N(leaseTime/100)); err != nil {
			return nil, err
		}
	}
}

// holds lets the writers that open within a short time share one lease.
type holds struct {
	client *client
	turn   chan struct{} // held while a lease is being taken

	mu        sync.Mutex
	open      *hold // the one that may be joined
	releasing sync.WaitGroup
}

type hold struct {
	*lease
	users int // the writers, and one more while it may be joined
	timer *time.Timer
}

func newHolds(c *client) *holds { return &holds{client: c, turn: make(chan struct{}, 1)} }

func (hs *holds) joinOpen() *hold {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.open != nil {
		hs.open.users++
	}
	return hs.open
}

func (hs *holds) join(ctx context.Context) (*hold, error) {
	if h := hs.joinOpen(); h != nil {
		return h, nil
	}
	select {
	case hs.turn <- struct{}{}:
		defer func() { <-hs.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if h := hs.joinOpen(); h != nil {
		return h, nil
	}
	l, err := acquire(ctx, hs.client, asWriter)
	if err != nil {
		return nil, err
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h := &hold{lease: l, users: 2}
	hs.open, h.timer = h, time.AfterFunc(leaseTime/60, func() { hs.shut(h) })
	return h, nil
}

// shut stops writers from joining h, or whichever hold is open if h is nil.
func (hs *holds) shut(h *hold) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if open := hs.open; open != nil && (h == nil || h == open) {
		open.timer.Stop()
		hs.open = nil
		hs.drop(open)
	}
}

func (hs *holds) leave(h *hold) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.drop(h)
}

func (hs *holds) drop(h *hold) {
	h.users--
	if h.users == 0 {
		hs.releasing.Go(h.release)
	}
}

func (hs *holds) close() {
	hs.shut(nil)
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.releasing.Wait()
}
