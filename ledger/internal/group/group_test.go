package group_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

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
		outcomes, cancels := map[string]chan error{}, map[string]func(){}
		for _, name := range []string{"first", "patient", "withdrawn", "late"} {
			ctx, cancel := context.WithCancel(t.Context())
			outcome := make(chan error, 1)
			outcomes[name], cancels[name] = outcome, func() { cancel(); synctest.Wait() }
			go func() { outcome <- q.Do(ctx, name) }()
			synctest.Wait()
		}
		cancels["withdrawn"]()
		cancels["first"]() // alone in its group, so its commit is cancelled
		cancels["late"]()  // its commit has begun, and another caller wants it
		failure := errors.New("disk full")
		finish <- failure
		for name, want := range map[string]error{"first": context.Canceled, "withdrawn": context.Canceled, "patient": failure, "late": failure} {
			if got := <-outcomes[name]; !errors.Is(got, want) {
				t.Errorf("%s: got %v, want %v", name, got, want)
			}
		}
		if want := [][]string{{"first"}, {"patient", "late"}}; !slices.EqualFunc(groups, want, slices.Equal) {
			t.Errorf("the groups were %q, want %q", groups, want)
		}
	})
}
