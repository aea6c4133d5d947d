package ledger_test

import (
	"errors"
	"maps"
	"reflect"
	"testing"

	"github.com/reprise/reprise/ledger"
)

func TestAddFuncAddsWhatWasWrittenOrNothing(t *testing.T) {
	var got, want ledger.Batch
	got.Add([]byte("first"))
	got.Grow(2 << 20)
	broken := errors.New("broken")
	failHalfway := func(dst []byte) ([]byte, error) { return append(dst, "half"...), broken }
	if _, err := got.AddFunc(failHalfway); !errors.Is(err, broken) {
		t.Errorf("a failed write gives %v", err)
	}
	hash, err := got.AddFunc(func(dst []byte) ([]byte, error) { return append(dst, "second"...), nil })

	want.Add([]byte("first"))
	if wantHash := want.Add([]byte("second")); err != nil || hash != wantHash {
		t.Errorf("got %v, %v; want %v", hash, err, wantHash)
	}
	if got.Len() != want.Len() || got.Size() != want.Size() ||
		!reflect.DeepEqual(maps.Collect(got.All()), maps.Collect(want.All())) {
		t.Errorf("the batch holds %q", maps.Collect(got.All()))
	}
}
