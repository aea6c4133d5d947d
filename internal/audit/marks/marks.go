package marks

import (
	"context"
	"errors"
	"io/fs"

	"github.com/reprise/reprise/ledger"
)

// Has reports whether a mark exists.
func Has(ctx context.Context, marks ledger.MarkStore, name string) (bool, error) {
	_, err := marks.ReadMark(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Ensure creates a mark, unless one of that name exists.
func Ensure(ctx context.Context, marks ledger.MarkStore, name string, value []byte) error {
	if err := marks.Mark(ctx, name, value); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
