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

// S3 has no locks, so processes coordinate through leases. A lease is an object in leaseDir whose name begins with
// its holder's role. A process first puts its own lease and then lists all leases. A listing shows every completed
// put, so if two processes do this concurrently, at least one of them sees the other.
//
// This gives a removal its grace period (see [ledger.Removal]). A writer that sees a remover's lease puts
// everything in new packs. If the writer does not see that lease, then the remover sees the writer's, and waits for
// it to end. Mergers and removers both replace packs, so a merger backs off for a remover, and a remover waits for
// a merger.
//
// A process may be killed, so a lease expires unless its holder renews it. Others measure a lease's age by the
// server's timestamps, so the clocks of different machines need not agree. The holder assumes that its lease has
// expired after half of leaseTime, by its own clock. It checks after each write, and acknowledges the write only if
// the lease was valid throughout.
const leaseDir = "leases"

// role is what a lease is for. It begins the lease's name.
type role string

const (
	asWriter  role = "writer"  // never backs off; a remover that lists it waits for it
	asMerger  role = "merger"  // backs off for a merger or a remover
	asRemover role = "remover" // backs off for another remover
)

// leaseTime is how long, by the server's clock, others honour a lease that is
// not renewed. Its holder trusts it for half as long, by its own.
var leaseTime = time.Minute

const releaseTimeout = 5 * time.Second

var errLeaseLost = errors.New("the lease on the store expired, because the server or this process was stalled")

type lease struct {
	client *client
	name   string
	stop   func() // ends the renewals, and waits for that
	// unneeded is set in a lease that was never put and is always valid, because the bucket allows no removal.
	unneeded bool
	// duringRemoval is set if a remover had a lease when this one was taken.
	duringRemoval bool

	mu      sync.Mutex
	renewed time.Time // when the last successful put was sent
}

// putLease puts a lease and keeps renewing it until it is released.
func putLease(ctx context.Context, c *client, r role) (*lease, error) {
	l := &lease{
		client:  c,
		name:    string(r) + "-" + strings.ToLower(rand.Text()),
		renewed: time.Now(),
		stop:    func() {},
	}
	if err := c.put(ctx, l.path(), []byte(r)); err != nil {
		if ctx.Err() != nil {
			l.release() // the put may still have been stored
		}
		return nil, err
	}
	renewing, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	l.stop = func() {
		cancel()
		done.Wait()
	}
	every := leaseTime / 8
	done.Go(func() {
		for wait.Sleep(renewing, every) == nil {
			sent := time.Now()
			// A lease that has expired is never revived, because another process may have acted on its expiry.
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
	return ctx, func() {
		cancel()
		done.Wait()
	}
}

// release deletes the lease. If that fails, the lease expires.
func (l *lease) release() {
	if l.unneeded {
		return
	}
	l.stop()
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	_ = l.client.remove(ctx, l.path())
}

// others returns the names of the other valid leases, by role, and deletes those that have expired.
func (l *lease) others(ctx context.Context) (map[role][]string, error) {
	leases, err := l.client.list(ctx, leaseDir, "")
	if err != nil {
		return nil, err
	}
	var now time.Time // the server's time at our last renewal; too early a time only makes leases last longer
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
			_ = l.client.remove(ctx, path.Join(leaseDir, o.name)) // it is ignored even if this fails
			continue
		}
		if o.name != l.name {
			r, _, _ := strings.Cut(o.name, "-")
			roles[role(r)] = append(roles[role(r)], o.name)
		}
	}
	return roles, l.check()
}

// tryAcquire takes a lease, or returns nil if another process holds one that conflicts with it.
func tryAcquire(ctx context.Context, c *client, r role) (*lease, error) {
	l, err := putLease(ctx, c, r)
	if err != nil {
		return nil, err
	}
	others, err := l.others(ctx)
	l.duringRemoval = others[asRemover] != nil
	conflicts := r != asWriter && l.duringRemoval || r == asMerger && others[asMerger] != nil
	if err != nil || conflicts {
		l.release()
		return nil, err
	}
	return l, nil
}

// waitFor waits until the leases that now have role r have ended. It does not wait for any that are taken later.
func (l *lease) waitFor(ctx context.Context, r role) error {
	others, err := l.others(ctx)
	awaited := others[r]
	for err == nil && len(awaited) > 0 {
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
		if l, err := tryAcquire(ctx, c, r); l != nil || err != nil {
			return l, err
		}
		if err := wait.Sleep(ctx, leaseTime/600+mathrand.N(leaseTime/100)); err != nil {
			return nil, err
		}
	}
}
