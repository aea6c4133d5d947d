package pack

import (
	"context"
	"errors"
)

// A Removal has the methods of ledger.Removal that [RemoveChosen] needs. This package cannot import ledger.
type Removal[H ~[32]byte] interface {
	Remove(ctx context.Context, selected func(hash H) bool) error
	Close() error
}

// RemoveChosen removes what choose returns, and closes the removal.
func RemoveChosen[H ~[32]byte](ctx context.Context, removal Removal[H], choose func() ([]H, error)) (err error) {
	defer func() { err = errors.Join(err, removal.Close()) }()
	chosen, err := choose()
	if err != nil {
		return err
	}
	selected := make(map[H]bool, len(chosen))
	for _, hash := range chosen {
		selected[hash] = true
	}
	return removal.Remove(ctx, func(hash H) bool { return selected[hash] })
}
