package ui

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// demo writes a month of releases and runs of two of the example rules.
type demo struct {
	t *testing.T
	files
	now    time.Time
	random *rand.Rand
	opts   reprise.Options
	orders int
}

// The lines of the demo that tests look at. The first is an approved loan.
const (
	loanLine, pausedLine, resumedLine = 1, 2, 3
	goldLine, silverLine, failedLine  = 4, 5, 6
	erasedLine, erasureLine           = 7, 8
)

const loanCases = `[{"name": "an incomplete application is refused", "input": {"applicant": {}, "principal": 900, ` +
	`"term_in_months": 12}, "expected_error": true}]`

func writeDemo(t *testing.T, dir files, busy int) {
	d := &demo{t: t, files: dir, now: time.Now().UTC().Truncate(day).Add(-30 * day), random: rand.New(rand.NewPCG(1, 2))}
	clock := func() time.Time { return d.now }
	d.opts = reprise.Options{Dir: string(dir), Packed: true, Now: clock,
		Log:     must(ledger.OpenFile(t.Context(), d.path("audit.jsonl"), ledger.Options{Write: true, Now: clock})),
		Journal: must(ledger.OpenDir(t.Context(), d.path("audit.jsonl.attachments"), ledger.Options{Write: true}))}
	defer d.opts.Log.Close()
	defer d.opts.Journal.Close()
	bureau := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"score": 781, "monthly_debt": 310, "defaults": []}`)
	}))
	defer bureau.Close()
	d.write("rates.json", example("pricing/rates.json"))
	d.write("policy.json", strings.ReplaceAll(example("loan/policy.json"), "http://127.0.0.1:8471", bureau.URL))
	for _, name := range []string{"audit", "maya", "tom"} {
		must(seal.CreateKeyFiles(d.path(name), name))
	}

	// The rates are read live, so that the pages have a file's effect to show. The loan's policy is in its version.
	source := strings.NewReplacer("  effective from 2026-01-01\n", "", "Read files", "Read changing files").
		Replace(example("pricing/pricing.dvl"))
	cases := strings.ReplaceAll(example("pricing/pricing.cases.json"), `"effects": [`,
		`"effects": [{"ability": "file", "op": "read_json", "result": `+example("pricing/rates.json")+"}, ")
	pricingAt := func(version, edit string) *rule.Program {
		return d.compile(strings.NewReplacer("1.0.0", version, "discount equals round",
			edit+"discount equals round").Replace(source))
	}
	loan := d.compile(example("loan/loan.dvl"))
	pricing := pricingAt("1.0.0", "")
	d.release(loan, loanCases)
	d.release(pricing, cases)
	d.beginning(loan, pricing)
	var next *rule.Program
	for n := range 26 {
		switch n {
		case 8:
			next = pricingAt("1.1.0", "If region is \"export\":\n  discount rate equals discount rate plus 0.01\n")
			d.propose(next, cases, pricing)
		case 17:
			next = pricingAt("1.2.0", "If region is \"export\" and amount > 500:\n"+
				"  discount rate equals discount rate plus 0.02\n")
			d.propose(next, cases, pricing)
		case 10, 18:
			d.approve(next)
		case 11, 20:
			d.publish(next)
			pricing = next
		case 23:
			d.propose(pricingAt("2.0.0", "discount rate equals 0 if region is \"export\"\n"), cases, pricing)
		}
		d.workday(n, busy, loan, pricing)
	}
	sealer := must(seal.NewSealer(d.opts.Log, must(seal.ReadKey(d.path("audit.key"))), ""))
	d.write("audit.seal", must(sealer.Seal(t.Context(), nil)).Text())
	writeCheckout(dir, d.now, busy*20)
}

func example(name string) string {
	return string(must(os.ReadFile(filepath.Join("../../examples", name))))
}

func compile(source string) *rule.Program {
	return must(rule.Compile("rule.dvl", []byte(source), rule.Limits{}))
}

// compile compiles a rule beside the files that it reads.
func (d *demo) compile(source string) *rule.Program {
	d.write("rule.dvl", source)
	return must(rule.CompileFile(d.path("rule.dvl"), rule.Limits{}))
}

func (d *demo) beginning(loan, pricing *rule.Program) {
	d.apply(loan, 9000)
	d.apply(loan, 30000)
	must(reprise.Resume(d.t.Context(), pausedLine, []byte(`{"underwriter": "U-17", "verdict": "approve"}`), d.opts))
	d.order(pricing, 1200, "gold", "home")
	d.order(pricing, 1200, "silver", "home")
	d.order(pricing, 40, "none", "moon")
	d.order(pricing, 77, "none", "home")
	must(reprise.Erase(d.t.Context(), d.opts.Log, d.opts.Journal, reprise.EraseOptions{
		Lines:   []int64{erasedLine},
		Reason:  "at the customer's request",
		Execute: true,
	}))
}

func (d *demo) workday(n, busy int, loan, pricing *rule.Program) {
	d.now = d.now.Truncate(day).Add(day)
	runs := busy * (60 + n*2 + d.random.IntN(25)) / 100
	if weekend := n%7 == 1 || n%7 == 2; weekend { // not by the calendar, so that each day's demo has the same lines
		runs /= 2
	}
	for range runs {
		d.now = d.now.Add(time.Duration(d.random.Int64N(int64(20 * time.Hour / time.Duration(runs)))))
		if d.random.IntN(6) == 0 {
			d.apply(loan, 1000+500*d.random.IntN(50))
			continue
		}
		region := []string{"home", "home", "islands", "export"}[d.random.IntN(4)]
		if d.random.IntN(30) == 0 || n == 15 && d.random.IntN(3) == 0 {
			region = "offshore"
		}
		d.order(pricing, 20+d.random.IntN(2000), []string{"none", "silver", "gold"}[d.random.IntN(3)], region)
	}
}

func (d *demo) order(pricing *rule.Program, amount int, tier, region string) {
	d.run(pricing, "order", fmt.Sprintf(`{"amount": %d, "customer": {"tier": %q}, "region": %q}`, amount, tier, region))
}

func (d *demo) apply(loan *rule.Program, principal int) {
	d.run(loan, "application", fmt.Sprintf(`{"applicant": {"id": "A-100", "born": "1988-05-14", `+
		`"monthly_income": 5200}, "principal": %d, "term_in_months": 48}`, principal))
}

func (d *demo) run(program *rule.Program, label, input string) {
	d.orders++
	opts := d.opts
	opts.Labels = map[string]string{label: fmt.Sprint(1000 + d.orders)}
	must(reprise.Run(d.t.Context(), program, []byte(input), opts))
}

// step changes the registry at the demo's time.
func (d *demo) step(signer string, change func(context.Context, release.Writer)) {
	d.now = d.now.Add(95 * time.Minute)
	key := must(seal.ReadKey(d.path(signer + ".key")))
	synctest.Test(d.t, func(t *testing.T) {
		time.Sleep(time.Until(d.now))
		change(t.Context(), release.Writer{Path: d.path("registry.jsonl"), Key: &key})
	})
	d.opts.Registry = must(release.Read(d.t.Context(), d.path("registry.jsonl"), nil)).Head.Hash
}

func identityOf(p *rule.Program) release.Identity {
	return release.Identity{ID: p.Header().ID, Version: p.Header().Version}
}

func evidenceOf(ctx context.Context, p *rule.Program, cases string) *release.Evidence {
	evidence, failures, err := release.RunCases(ctx, p, must(release.ParseCases([]byte(cases))), release.CaseOptions{})
	if err != nil || failures != nil {
		panic(fmt.Sprint(err, failures))
	}
	return evidence
}

func (d *demo) propose(p *rule.Program, cases string, before ...*rule.Program) {
	evidence := evidenceOf(d.t.Context(), p, cases)
	if before != nil {
		report := must(reprise.Backtest(d.t.Context(), p, d.opts.Log, d.opts.Journal, reprise.BacktestOptions{}))
		try(evidence.AddBacktest(report, false, append(before, p)))
	}
	d.step("maya", func(ctx context.Context, w release.Writer) { must(w.Propose(ctx, p, evidence, "Maya")) })
}

func (d *demo) approve(p *rule.Program) {
	d.step("tom", func(ctx context.Context, w release.Writer) { must(w.Approve(ctx, identityOf(p), "Tom")) })
}

func (d *demo) publish(p *rule.Program) {
	d.step("tom", func(ctx context.Context, w release.Writer) {
		_, _, err := w.Publish(ctx, identityOf(p), "Tom", true)
		try(err)
	})
}

func (d *demo) release(p *rule.Program, cases string) {
	d.propose(p, cases)
	d.approve(p)
	d.publish(p)
}
