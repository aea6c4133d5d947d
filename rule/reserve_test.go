package rule_test

import (
	"errors"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/reprise/reprise/rule"
)

func allocated() int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.TotalAlloc)
}

func zeros(n int) string { return `{"xs":[` + strings.Repeat("0,", n-1) + `0]}` }

func counting(n, body string) string {
	return "n equals 0\nWhile n < " + n + ":\n  n equals n + 1\n  " + body + "\n"
}

func TestReserveIsCalledBeforeMemoryGrows(t *testing.T) {
	const limit = 32 << 20
	for name, c := range map[string]struct {
		source, input string
		least         int64
	}{
		"input":   {"Respond with count of xs", zeros(500_000), 12_000_000},
		"list":    {counting("500000", "Append n to xs") + "Respond with 1", "{}", 12_000_000},
		"endless": {counting("50000000", "Append n to xs"), "{}", limit},
		"text":    {"t equals \"a\"\n" + counting("23", "t equals t plus t") + "Respond with 1", "{}", 8 << 20},
		"prints":  {counting("50000", "Print n"), "{}", 12_000_000},
		"output":  {"Respond with list of t, t, t, t", `{"t":"` + strings.Repeat("a", 1<<20) + `"}`, 5 << 20},
		"escapes": {"Respond with t", `{"t":"` + strings.Repeat(`\u0007`, 30_000) + `"}`, 360_000},
		"pieces":  {`Respond with count of split t by ","`, `{"t":"` + strings.Repeat("a,", 100_000) + `"}`, 2_400_000},
		"search":  {`Respond with t matches pattern "^(a|b)*c"`, `{"t":"` + strings.Repeat("a", 100_000) + `"}`, 1_600_000},
	} {
		t.Run(name, func(t *testing.T) {
			p := compiled(t, c.source)
			input := []byte(c.input)
			opts := rule.Options{Limits: rule.Limits{MemoryBytes: limit}}
			want := run(t, p, c.input, opts)

			reserved := int64(256 << 10)
			calls := 0
			opts.Reserve = func(total int64) error {
				if total <= reserved || total > limit+int64(len(want.Output)) {
					t.Errorf("it reserves %d after %d", total, reserved)
				}
				reserved = total
				calls = calls + 1
				return nil
			}
			if got := run(t, p, c.input, opts); !reflect.DeepEqual(got, want) {
				t.Errorf("got %d instructions and %.80s, want %d and %.80s",
					got.Instructions, got.Output, want.Instructions, want.Output)
			}
			if reserved < c.least || calls > 30 {
				t.Errorf("it reserved %d bytes in %d calls, and holds at least %d", reserved, calls, c.least)
			}

			refusal := errors.New("no room")
			opts.Reserve = func(int64) error { return refusal }
			before := allocated()
			if result, err := p.Run(t.Context(), input, opts); result != nil || !errors.Is(err, refusal) {
				t.Errorf("a refused run gives %v", err)
			}
			if took := allocated() - before; took > 1<<20 {
				t.Errorf("a refused run allocated %d bytes", took)
			}
		})
	}
}

func TestTryCannotCatchARefusedReservation(t *testing.T) {
	refusal := errors.New("no room")
	p := compiled(t, "Try:\n  While true:\n    Append 1 to xs\nRespond with 1")
	_, err := p.Run(t.Context(), []byte("{}"), rule.Options{Reserve: func(int64) error { return refusal }})
	if !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}

func TestSmallRunsReserveNothing(t *testing.T) {
	r, err := compiled(t, "Respond with sum of xs").NewRunner(rule.Options{
		Reserve: func(total int64) error { t.Errorf("it reserves %d", total); return nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	input := []byte(zeros(2000))
	if allocations := testing.AllocsPerRun(100, func() { _, err = r.Run(t.Context(), input) }); allocations > 0 ||
		err != nil {
		t.Errorf("%v allocations, %v", allocations, err)
	}
}
