package group_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise/ledger/internal/group"
)

func TestGroupsAndCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var groups [][]string
		finish := make(chan error)
		q := group.New(func(ctx context.Context, names []string) error {
			groups = append(groups, names)
			select {
			case err := <-finish:
				return err
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		defer q.Close()
		results := map[string]chan error{}
		cancels := map[string]func(){}
		for _, name := range []string{"first", "patient", "withdrawn", "late"} {
			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan error, 1)
			results[name] = result
			cancels[name] = func() { cancel(); synctest.Wait() }
			go func() { result <- q.Do(ctx, name) }()
			synctest.Wait()
		}
		cancels["withdrawn"]()
		cancels["first"]() // alone in its group, so its commit is cancelled
		cancels["late"]()  // its commit has begun, and another caller wants it
		failure := errors.New("disk full")
		finish <- failure
		for name, want := range map[string]error{
			"first":     context.Canceled,
			"withdrawn": context.Canceled,
			"patient":   failure,
			"late":      failure,
		} {
			if got := <-results[name]; !errors.Is(got, want) {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
		}
		if want := [][]string{{"first"}, {"patient", "late"}}; !slices.EqualFunc(groups, want, slices.Equal) {
			t.Errorf("the groups were %q, want %q", groups, want)
		}
	})
}

func TestGathering(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		commit, maxWait time.Duration
		calls           []int // how many each caller makes, 1 ms apart; the callers start 1 ms apart too
		sizes           []int
		took            time.Duration
	}{
		"alone": {
			commit:  10 * ms,
			maxWait: 5 * ms,
			calls:   []int{3},
			sizes:   []int{1, 1, 1},
			took:    33 * ms,
		},
		"callers form one group": {
			commit:  10 * ms,
			maxWait: 5 * ms,
			calls:   []int{3, 2, 2},
			sizes:   []int{1, 3, 3},
			took:    33 * ms,
		},
		"no waiting": {commit: 10 * ms, calls: []int{3, 2, 2}, sizes: []int{1, 2, 1, 2, 1}, took: 51 * ms},
		"a caller does not come back": {
			commit:  10 * ms,
			maxWait: 5 * ms,
			calls:   []int{1, 1},
			sizes:   []int{1, 1},
			took:    26 * ms,
		},
		"no longer than a commit takes": {
			commit:  3 * ms,
			maxWait: 5 * ms,
			calls:   []int{1, 1},
			sizes:   []int{1, 1},
			took:    10 * ms,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var sizes []int
				q := group.NewGathering(func(_ context.Context, callers []int) error {
					sizes = append(sizes, len(callers))
					time.Sleep(c.commit)
					return nil
				}, c.maxWait)
				defer q.Close()
				began := time.Now()
				var wg sync.WaitGroup
				for caller, calls := range c.calls {
					wg.Go(func() {
						for range calls {
							if err := q.Do(t.Context(), caller); err != nil {
								t.Error(err)
							}
							time.Sleep(ms)
						}
					})
					time.Sleep(ms)
				}
				wg.Wait()
				if took := time.Since(began); !slices.Equal(sizes, c.sizes) || took != c.took {
					t.Errorf("groups of %v took %v, want %v in %v", sizes, took, c.sizes, c.took)
				}
			})
		})
	}
}
