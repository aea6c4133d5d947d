package rule_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// hostileValues gives the statements below operands that are large, or slow for their size.
const hostileValues = `
big equals "a"
digits equals "1"
blanks equals " "
greek equals "Σ"
groups equals "(a?)"
doubled equals 1
For each n in split "123456789012" by pattern "":
  big equals big plus big
  digits equals join (list of digits, digits) with ""
  blanks equals blanks plus blanks
  greek equals greek plus greek
  groups equals groups plus groups if length of groups < 500
  doubled equals list of doubled, doubled if length of big < 2000
long equals 1 / 7
vast equals 10 ** 99 + 10 ** 66
tiny equals 1 / vast
n equals 0
While n < 1000:
  n equals n + 1
  Append n * 7919 modulo 1000 to xs
  Append long * n to longs
  Append record with n as k to rows
  Append big to bigs if n < 20
wide equals index rows by k
twin equals doubled
For each k in take 200 of xs:
  Append add k days to "2027-01-01" to holidays
  Append (add k days to "2027-01-01") plus "T10:00:00.5+05:45" to instants
spelling equals join (list of "1,234,567,890,123,456,789,012,345,678.9") with ""
`

const hostileFunctions = `
Function through(v):
  Return v
Function grown(v):
  Append 1 to v
  Return v
`

// hostileStatements are each run again and again, with their errors caught.
var hostileStatements = []string{
	`x equals vast + tiny`, `x equals long * long`, `x equals vast / long`, `x equals vast modulo tiny`,
	`x equals vast // long`,
	`x equals 9000000000000000000 modulo 0.000000000000000007`, `x equals 1 / 3`, `x equals vast * vast`, `x equals -long`,
	`x equals long < tiny`, `x equals long is tiny`, `x equals round tiny to 2 decimal places`,
	`x equals format vast to 28 decimal places`,
	`x equals long ** 9`, `x equals (1 + 10 ** -33) ** 10 ** 34`, `x equals 1 ** vast`, `x equals vast ** long`,
	`x equals (1 + 10 ** -33) ** tiny`,
	`x equals digits plus 1`, `x equals digits * 1`, `x equals blanks * 1`, `x equals blanks < digits`,
	`x equals "2027-01-01" < "2027-01-02"`,
	`x equals blanks is blank`, `x equals blanks plus 1`, `x equals "a" plus "b"`, `x equals "a" plus long`,
	`x equals "12.5" * "2"`,
	`x equals sum of longs`, `x equals average of longs`, `x equals max of longs`, `x equals sort longs`,
	`x equals sort xs`, `x equals sort bigs`,
	`x equals sort rows`, `x equals unique of longs`, `x equals unique of bigs`,
	`x equals intersection of rows and rows`, `x equals tiny is in longs`,
	`x equals group rows by k`, `x equals index rows by k`, `x equals zip xs with xs`, `x equals chunk xs by 1`,
	`x equals entries of wide`,
	`x equals flatten list of xs, xs`, `x equals reverse xs`, `x equals drop 1 of xs`, `x equals doubled is twin`,
	`x equals "" plus doubled`,
	`x equals "" plus longs`, `x equals rows matches shape list of record with "Number" as k`,
	`x equals 1 matches shape greek`,
	`Set wide.k to 1`, `Set r.a.b.c to 1`, "ys equals xs\n    Append 1 to ys",
	"Append 1 to xs\n    ys equals xs\n    Pop from xs and save as x",
	`x equals uppercase greek`, `x equals lowercase greek`, `x equals lowercase "É"`,
	`x equals title case (big plus blanks)`, `x equals slugify greek`,
	`x equals title case replace "a" in big with "a "`, `x equals trim blanks`, `x equals words of blanks`,
	`x equals url encode greek`, `x equals length of greek`,
	`x equals split big by "a"`, `x equals replace "a" in big with "b"`, `x equals replace "a" in big with big`,
	`x equals join xs with big`,
	`x equals contains "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab" in big`, `big must match "*a*a*ab*"`,
	`x equals date from blanks`, `x equals date from "2027-03-04T23:30:00.5-08:00"`,
	`x equals add 99 months to "2027-01-31"`,
	`x equals big matches pattern "(a|aa)*b"`, `x equals big matches pattern "a{0,200}b"`,
	`x equals first match of groups in big`,
	`x equals first match of (replace "a" in groups with groups) in "a"`, `x equals all matches of "a.*b|a" in big`,
	`x equals all matches of "a.{0,14}b|a" in big`,
	`x equals all matches of "" in big`, `x equals split big by pattern "a"`,
	`x equals replace matches of "a" in big with "$0$0"`,
	`x equals replace matches of "b" in "a" with replace "a" in big with "$0"`,
	`x equals replace matches of "" in big with big`,
	`x equals all matches of ("x|[^0]" plus n) in "xx"`, `x equals all matches of ("x|\\pL" plus n) in "xx"`,
	`x equals "" matches pattern "^\\pL{99}" plus n`,
	`x equals "" matches pattern "(?i)[b-\\x{1e900}]" plus n`, `x equals "" matches pattern "(?i)[b-߿]" plus n`,
	`x equals "" matches pattern "(?i)\\p{Lu}" plus n`,
	`x equals "" matches pattern "[[:alpha:](]{1000}" plus n`, `x equals "" matches pattern big plus n`,
	`x equals "" matches pattern groups plus "("`,
	`Export doubled to "f"`, `Export (map keys of wide to (wide)) to "f" as CSV`, `Export bigs to "f" as CSV`,
	`Write big to "f"`, `Get the current time as x`,
	`Fail with big`, `Fail with doubled`, `Fail with "x"`, `Ask "?" as absent`, `Print doubled`, `Print long`,
	`Expect n equals 1 as "id"`,

	`x equals through(through(doubled))`, `x equals grown(xs)`, `x equals map xs to through(item)`,
	`x equals look up n in wide otherwise 0`, `x equals look up big in wide`, `x equals look up long in wide`,
	`x equals range from 1 to 5000`, `x equals range from 1 to (10 ** 14)`, `x equals floor of tiny`,
	`x equals sort instants`, `x equals sort holidays descending`, `x equals max of instants`,
	`x equals (first of instants) < (last of instants)`, `x equals weekday of first of holidays`,
	`x equals date from (first of instants) in zone "America/New_York"`, `x equals date from vast in zone "UTC"`,
	`x equals date from blanks in zone "UTC"`, "zone equals \"UTC\"\n    x equals date from n in zone (zone plus big)",
	`x equals add 2000000 business days to "2027-01-01" skipping holidays`,
	`x equals business days between "0001-01-01" and "9999-12-31" skipping holidays`,
	`x equals months between "0001-01-01" and "9999-12-31"`,

	// The tests for a slip, where they find none or one that Try can catch.
	`x equals wide.absent.k * 2`, `x equals uppercase wide.absent.k`,
	`x equals (first of (list of digits, 1)) is vast`, `x equals (first of (list of spelling, 1)) is tiny`,
	`x equals (first of (list of spelling, 1)) is in xs`, `x equals (first of (list of long, big)) is in bigs`,
}

func heap() (live, total int64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc), int64(stats.TotalAlloc)
}

// With -v this also shows the time of an instruction, but asserts nothing about it.
func TestHostileRulesStayWithinTheirLimits(t *testing.T) {
	limits := rule.Limits{Instructions: 300_000, MemoryBytes: 1 << 20}
	nothing := func(context.Context, tape.Value) (tape.Value, error) { return tape.JSON([]byte("null")) }
	frames := func(ability string) *tape.Frame {
		return tape.NewFrame(ability, tape.Op{Name: "write", Handler: nothing}, tape.Op{Name: "now", Handler: nothing})
	}
	for _, statement := range hostileStatements {
		p := compiled(t, hostileValues+"While true:\n  n equals n + 1\n  Try:\n    "+statement+hostileFunctions)
		r, err := p.NewRunner(rule.Options{Limits: limits, Frames: frames})
		if err != nil {
			t.Fatal(err)
		}
		liveBefore, totalBefore := heap()
		start := time.Now()
		result, err := r.Run(t.Context(), []byte("{}"))
		took := time.Since(start)
		live, total := heap()
		if err != nil || !strings.Contains(result.Error, " limit reached") ||
			result.At.Line <= strings.Count(hostileValues, "\n") {
			t.Fatalf("%s: %+.200v, %v", statement, result, err)
		}
		live = live - liveBefore
		total = total - totalBefore
		t.Logf("%5d ns %5d B an instruction, %5d KiB held, %.3s: %q",
			took.Nanoseconds()/result.Instructions, total/result.Instructions, live>>10, result.Error, statement)
		if live > 3*limits.MemoryBytes || total > 512*limits.Instructions {
			t.Errorf("%s: it holds %d bytes, and allocated %d", statement, live, total)
		}
		runtime.KeepAlive(r)
	}
}

func compiled(t testing.TB, source string) *rule.Program {
	t.Helper()
	p, err := rule.Compile(mainFile, []byte(source), rule.Limits{})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, source)
	}
	return p
}

func TestEachLimitAppliesByItself(t *testing.T) {
	p := compiled(t, "n equals 0\nWhile n < 100:\n  n equals n + 1\n  x equals list of x, x\nRespond with x")
	for want, limits := range map[string]rule.Limits{
		"Instruction limit": {Instructions: 10_000, MemoryBytes: 1 << 60},
		"Memory limit":      {Instructions: 1 << 60, MemoryBytes: 1 << 20},
	} {
		if result, err := p.Run(t.Context(), []byte("{}"), rule.Options{Limits: limits}); err != nil ||
			!strings.HasPrefix(result.Error, want) {
			t.Errorf("%+v: %+v, %v", limits, result, err)
		}
	}
}

func TestEscapesAndMembersCountAsMemory(t *testing.T) {
	limits := rule.Limits{MemoryBytes: 1 << 20}
	bells := `{"t":"` + strings.Repeat(`\u0007`, 200_000) + `"}` // 200,000 bytes of text, and six times that as JSON
	for _, statement := range []string{
		"Respond with t",
		"Print t",
		"Fail with t",
		"x equals t",
		`x equals "" plus (list of t)`,
	} {
		if result := run(t, compiled(t, statement), bells, rule.Options{Limits: limits}); !strings.HasPrefix(result.Error,
			"Memory limit") {
			t.Errorf("%s gives %.80s", statement, result.Output)
		}
	}
	for members, refused := range map[int]bool{1 << 16: false, 1<<16 + 1: true} {
		_, err := rule.ParseInput([]byte(`{"xs":[`+strings.Repeat("0,", members-2)+`0]}`), limits)
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "limits.memory_bytes") {
			t.Errorf("%d members: %v", members, err)
		}
	}
}

func TestContextStopsARun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p := compiled(t, "Try:\n  While true:\n    x equals 1")
	if _, err := p.Run(ctx, []byte("{}"), rule.Options{Limits: rule.Limits{Instructions: 1 << 60}}); !errors.Is(err,
		context.Canceled) {
		t.Errorf("got %v", err)
	}
}
