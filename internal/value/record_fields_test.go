package value_test

import (
	"testing"

	"github.com/reprise/reprise/internal/value"
)

func TestWithFieldsIsWithForEach(t *testing.T) {
	keys := []string{"a", "b", "c", "d"}
	subset := func(bits int, v value.Value) (fields []value.Field) {
		for i, key := range keys {
			if bits>>i&1 == 1 {
				fields = append(fields, value.Field{Key: key, Value: v})
			}
		}
		return fields
	}
	for old := range 1 << len(keys) {
		for added := range 1 << len(keys) {
			record := value.Record(subset(old, value.Int(1))...)
			fields := subset(added, value.Int(2))
			want := record
			for _, f := range fields {
				want = want.With(f.Key, f.Value)
			}
			if got := record.WithFields(fields...); !got.Equal(want) {
				t.Errorf("%v with %v is %v, want %v", record, fields, got, want)
			}
		}
	}
}
