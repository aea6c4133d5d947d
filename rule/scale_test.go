package rule_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/rule"
)

// repeated joins format for each number from 1 to n. The format may also use the number before, as its second argument.
func repeated(n int, format string) string {
	var b strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&b, format, i, i-1)
	}
	return b.String()
}

func wantResponse(t *testing.T, p *rule.Program, input, want string) *rule.Result {
	t.Helper()
	result := run(t, p, input, rule.Options{})
	if string(result.Response) != want {
		t.Errorf("got %.200s, want %s", result.Output, want)
	}
	return result
}

func wantNotCompiled(t *testing.T, source, message string) {
	t.Helper()
	if _, err := rule.Compile(mainFile, []byte(source), rule.Limits{}); err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got %.200v, want %q", err, message)
	}
}

const identity = "Function f0(n):\n  Return n\n"

func TestTenThousandFunctions(t *testing.T) {
	source := "total equals 0\n" +
		repeated(10_000, "Function f%[1]d(n):\n  Return n + %[1]d\ntotal equals f%[1]d(total)\n") + "Respond with total"
	wantResponse(t, compiled(t, source), "{}", "50005000")
}

func TestCallsThatDoubleAreRefusedBeforeTheyAreExpanded(t *testing.T) {
	doubling := func(levels int) string {
		return identity + repeated(levels, "Function f%[1]d(n):\n  Return f%[2]d(n) + f%[2]d(n)\n") +
			fmt.Sprintf("Respond with f%d(1)", levels)
	}
	wantResponse(t, compiled(t, doubling(10)), "{}", "1024")
	before := allocated()
	wantNotCompiled(t, doubling(90), "too large once each call is replaced")
	if took := allocated() - before; took > 8<<20 {
		t.Errorf("the refusal allocated %d bytes", took)
	}
}

func TestTheDepthOfCallsIsLimitedInAnyOrderOfDefinition(t *testing.T) {
	for order, chain := range map[string]func(int) string{
		"callee first": func(depth int) string {
			return identity + repeated(depth, "Function f%[1]d(n):\n  Return f%[2]d(n) + 1\n") +
				fmt.Sprintf("Respond with f%d(0)", depth)
		},
		"caller first": func(depth int) string {
			return repeated(depth, "Function f%[2]d(n):\n  Return f%[1]d(n) + 1\n") +
				fmt.Sprintf("Function f%d(n):\n  Return n\nRespond with f0(0)", depth)
		},
	} {
		t.Run(order, func(t *testing.T) {
			wantResponse(t, compiled(t, chain(99)), "{}", "99")
			wantNotCompiled(t, chain(150), "nested more than 100 deep")
		})
	}
}

func TestALongListOfHolidays(t *testing.T) {
	const holidays = 50_000
	var input strings.Builder
	day := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	input.WriteString(`{"holidays":["2027-01-02"`)
	for range holidays {
		fmt.Fprintf(&input, ",%q", day.Format(time.DateOnly))
		day = day.AddDate(0, 0, 7)
	}
	input.WriteString("]}")
	// Every Monday is a holiday, so each week has four business days.
	p := compiled(t, fmt.Sprintf(`due equals add %d business days to "2027-01-01" skipping holidays
Respond with list of due, (business days between "2027-01-01" and due skipping holidays)`, 4*holidays))
	wantResponse(t, p, input.String(), fmt.Sprintf(`[%q,%d]`, day.AddDate(0, 0, -3).Format(time.DateOnly), 4*holidays))
}

// The search for a misspelt key comes before the run, so no limit of the run counts it. Allocation stands in for time.
func TestManyKeysAgainstManyOptionalNames(t *testing.T) {
	const keys = 100_000
	record := "{" + repeated(keys, `"column %[1]d":0,`) + `"Promo Code":1}`
	for place, c := range map[string]struct{ header, indent, input string }{
		"inputs": {"inputs:\n", "  ", record},
		"fields": {"inputs:\n  r: record\n", "    ", `{"r":` + record + "}"},
	} {
		t.Run(place, func(t *testing.T) {
			cost := func(names int) int64 {
				p := compiled(t, c.header+repeated(names, c.indent+"option %[1]d: optional text\n")+
					c.indent+"promo code: optional text\nRespond with 1")
				before := allocated()
				start := time.Now()
				_, err := p.Run(t.Context(), []byte(c.input), rule.Options{})
				t.Logf("%d names take %v", names, time.Since(start))
				if _, refused := errors.AsType[*rule.InputError](err); !refused || !strings.Contains(err.Error(), `"Promo Code"`) {
					t.Errorf("got %.200v", err)
				}
				return allocated() - before
			}
			if few, many := cost(1), cost(20); many > 3*few {
				t.Errorf("20 absent names allocate %d bytes, and one allocates %d", many, few)
			}
		})
	}
}

func TestLookUpsInALoopStayWithinTheLimits(t *testing.T) {
	limits := rule.Limits{Instructions: 300_000, MemoryBytes: 1 << 20}
	for _, policy := range []string{"first", "collect", "collect sum", "collect count"} {
		for _, key := range []string{"n", "-n"} {
			dir := writeFiles(t, map[string][]byte{
				"t.csv": []byte("size,fee\n" + repeated(2000, ">= %[2]d,%[1]d\n")),
				mainFile: []byte(`Table fees from "t.csv" by size with hit policy ` + policy +
					"\nn equals 2000\nWhile true:\n  n equals n + 1\n  Try:\n    x equals look up fees for " + key),
			})
			p, err := rule.CompileFile(dir+"/"+mainFile, rule.Limits{})
			if err != nil {
				t.Fatal(err)
			}
			before := allocated()
			start := time.Now()
			result := run(t, p, "{}", rule.Options{Limits: limits})
			took := allocated() - before
			t.Logf("%5d ns an instruction: %s for %s", time.Since(start).Nanoseconds()/result.Instructions, policy, key)
			if !strings.Contains(result.Error, " limit reached") || took > 512*limits.Instructions {
				t.Errorf("%s for %s allocates %d bytes, and gives %.200s", policy, key, took, result.Output)
			}
		}
	}
}
