package pack

import (
	"context"
	"errors"
)

// A Removal is the part of the ledger package's that [RemoveChosen] needs.
type Removal[H ~[32]byte] interface {
	Remove(ctx context.Context, doomed func(hash H) bool) error
	Close() error
}

// RemoveChosen removes what choose returns, and closes the removal.
func RemoveChosen[H ~[32]byte](ctx context.Context, removal Removal[H], choose func() ([]H, error)) (err error) {
	defer func() { err = errors.Join(err, removal.Close()) }()
	chosen, err := choose()
	if err != nil {
		return err
	}
	doomed := make(map[H]bool, len(chosen))
	for _, hash := range chosen {
		doomed[hash] = true
	}
	return removal.Remove(ctx, func(hash H) bool { return doomed[hash] })
}
