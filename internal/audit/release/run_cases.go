package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// ErrUngoverned is the error for a rule that has no id and version to give evidence for.
var ErrUngoverned = errors.New("the rule has no Rule: header; give it one with an id and a version")

// CaseOptions are the settings of [RunCases].
type CaseOptions struct {
	Limits    rule.Limits
	Providers []string // of language models, as the settings name them
	Dir       string   // where relative paths start, for a program that does not know
	Progress  func(done, total int64)
	// Repeating is the artifact that earlier evidence names, if the cases are run to verify that.
	Repeating ledger.Digest
}

// Failure says why a case failed. It quotes values, so it is not part of the evidence.
type Failure struct {
	Case        string
	Reason      string
	Differences []Difference
}

// Difference is a path, and what a case and its run have there as JSON, shortened. A side that has nothing is "".
type Difference struct{ Path, Expected, Got string }

// RunCases runs each case against the program's artifact, with nothing live.
// A case that fails is in the evidence and among the failures, and is not an error.
func RunCases(ctx context.Context, program *rule.Program, cases []Case, opts CaseOptions) (*Evidence, []Failure, error) {
	header := program.Header()
	if !header.Governed() {
		return nil, nil, ErrUngoverned
	} else if len(cases) == 0 {
		return nil, nil, errNoCases
	}
	// The cases run against the artifact as a registry would store it, which contains no local paths.
	stored, err := rule.Load(artifactWithHash(opts.Repeating, program))
	if err != nil {
		return nil, nil, err
	}
	t := &caseRunner{
		program:     compiled.Of(stored),
		permits:     host.PermitsOf(header),
		environment: host.Environment{Dir: cmp.Or(program.Dir(), opts.Dir), Providers: opts.Providers},
		reached:     lineHits{},
	}
	t.runner, err = stored.NewRunner(rule.Options{
		Limits: opts.Limits,
		Frames: host.StubFrames(t.answer),
		Trace:  t.reached.note,
	})
	if err != nil {
		return nil, nil, err
	}
	e := &Evidence{
		Format: evidenceFormat, Kind: evidenceKind, Rule: Identity{header.ID, header.Version},
		Artifact: stored.Hash(), Compiler: build.Version(), Generated: time.Now().Unix(),
	}
	var failures []Failure
	covered := lineHits{}
	for i := range cases {
		verdict, failure, err := t.run(ctx, &cases[i])
		if err != nil {
			return nil, nil, fmt.Errorf("case %d (%.80q): %w", i+1, cases[i].Name, err)
		}
		e.Cases = append(e.Cases, verdict)
		if verdict.Passed {
			covered.add(t.reached)
		} else {
			failure.Case = verdict.Name
			failures = append(failures, *failure)
		}
		if opts.Progress != nil {
			opts.Progress(int64(i+1), int64(len(cases)))
		}
	}
	e.Totals = totalsOf(e.Cases)
	e.Coverage = covered.coverage(stored)
	e.rehash()
	if len(e.JSON()) > maxFileSize {
		return nil, nil, fmt.Errorf("the evidence would be larger than %d MiB, and could not be read back; "+
			"give fewer cases, or shorter names", maxFileSize>>20)
	}
	return e, failures, nil
}

// A caseRunner runs cases, one at a time, and answers their effects.
type caseRunner struct {
	program     compiled.Parts
	runner      *rule.Runner
	permits     host.Permits
	environment host.Environment

	reached lineHits
	unused  []Answer
	spare   []Answer // those that the run need not use
	denial  error    // the last denial from the rule's permissions
	stopped *Failure // why the run could not go on
}

func (t *caseRunner) run(ctx context.Context, c *Case) (CaseVerdict, *Failure, error) {
	hash := func(v value.Value) ledger.Digest { return ledger.Sum(value.AppendJSON(nil, v)) }
	clear(t.reached)
	var wrongCopy *Failure
	t.unused, t.spare, wrongCopy = t.splitAnswers(c.Effects)
	t.denial = nil
	t.stopped = nil
	result, err := t.runner.Run(ctx, value.AppendJSON(nil, c.Input))
	_, misfits := errors.AsType[*types.Misfit](err)
	refusal, refused := errors.AsType[*rule.InputError](err)
	if refused && !misfits {
		return CaseVerdict{}, nil, err
	} else if ctx.Err() != nil {
		return CaseVerdict{}, nil, context.Cause(ctx)
	}
	v := CaseVerdict{
		Name:     c.Name,
		Expects:  c.Expects,
		Input:    ledger.Sum(t.runner.AppendInput(nil)),
		Expected: hash(c.Expected),
	}
	if len(c.Effects) > 0 {
		v.Effects = hash(c.answers())
	}
	failure := t.stopped
	switch {
	case err == nil:
		v.Output = ledger.Sum(result.Output)
		failure = cmp.Or(t.unusedCopy(), compare(c, result), t.unusedAnswer())
	case refused:
		failure = cmp.Or(compareRefusal(c, refusal), t.unusedAnswer())
	case failure == nil:
		failure = &Failure{Reason: "the run was stopped: " + err.Error()}
	}
	failure = cmp.Or(wrongCopy, failure)
	v.Passed = failure == nil
	return v, failure, nil
}

func (t *caseRunner) unusedAnswer() *Failure {
	if len(t.unused) == 0 {
		return nil
	}
	first := t.unused[0]
	reason := "the rule never used the answer to " + request(first.Ability, first.Op, first.Args)
	if t.denial != nil {
		reason += "; it was told: " + t.denial.Error()
	}
	return &Failure{Reason: reason}
}

// compareRefusal judges a case whose input the rule refused. The message may be given with or without its first words.
func compareRefusal(c *Case, refusal *rule.InputError) *Failure {
	expected := c.Expected.Text()
	switch {
	case c.Expects != ExpectsFailure:
		return &Failure{Reason: fmt.Sprintf("it expects a %s, but %v", c.Expects, refusal)}
	case c.Expected.Bool(), expected == refusal.Error(), expected == refusal.Err.Error():
		return nil
	}
	found := differences(value.Path{}.Key("error"), c.Expected, value.Text(refusal.Error()))
	return &Failure{Reason: "the failure differs", Differences: found}
}

func compare(c *Case, result *rule.Result) *Failure {
	var path value.Path
	var got value.Value
	switch {
	case c.Expects == ExpectsOutput:
		path = path.Key("output")
		got, _ = value.Parse(result.Output) // the VM wrote it
	case c.Expects == ExpectsResponse && result.Status == rule.Responded:
		path = path.Key("response")
		got, _ = value.Parse(result.Response)
	case c.Expects == ExpectsFailure && result.Status == rule.Failed:
		path = path.Key("error")
		got = value.Text(result.Error)
	case c.Expects == ExpectsPause && result.Status == rule.Paused:
		path = path.Key("prompt")
		got = value.Text(result.Prompt)
	default:
		return &Failure{Reason: fmt.Sprintf("it expects a %s, but the rule %s", c.Expects, ending(result))}
	}
	acceptsAny := c.Expected.Bool() && (c.Expects == ExpectsFailure || c.Expects == ExpectsPause)
	if acceptsAny || value.Equal(c.Expected, got) {
		return nil
	}
	expected, err := (&value.Decoder{Tagged: true}).DecodeString(c.Expected.String(), new(value.Arena))
	if err != nil {
		expected = c.Expected
	}
	if found := differences(path, expected, got); found != nil {
		return &Failure{Reason: fmt.Sprintf("the %s differs", c.Expects), Differences: found}
	}
	return nil
}

func ending(result *rule.Result) string {
	switch result.Status {
	case rule.Responded:
		return fmt.Sprintf("responded with %.200s", result.Response)
	case rule.Failed:
		return fmt.Sprintf("failed at line %d: %.200s", result.At.Line, result.Error)
	case rule.Paused:
		return fmt.Sprintf("paused at line %d: %.200s", result.At.Line, result.Prompt)
	}
	return "ran off its end with no response"
}

func brief(v value.Value, present bool) string {
	if !present {
		return ""
	}
	return string(value.AppendBrief(nil, v, 200))
}

func differences(under value.Path, expected, got value.Value) (found []Difference) {
	for _, d := range value.Diff(expected, got) {
		found = append(found, Difference{
			Path:     slices.Concat(under, d.Path).String(),
			Expected: brief(d.A, d.InA),
			Got:      brief(d.B, d.InB),
		})
	}
	return found
}

func request(ability, op string, args value.Value) string {
	return strings.TrimSpace(ability + "." + op + " " + brief(args, args.Len() > 0))
}

// answer gives an effect the first unused answer to its request, if the rule's permissions allow it.
func (t *caseRunner) answer(ability, op string, text tape.Value) (tape.Value, error) {
	args, err := value.Parse([]byte(text.String()))
	if err != nil {
		return t.stop(&Failure{Reason: err.Error()})
	}
	sameOp := func(a Answer) bool { return a.Ability == ability && a.Op == op }
	i := slices.IndexFunc(t.unused, func(a Answer) bool {
		return sameOp(a) && (a.Args.IsNil() || value.Equal(a.Args, args))
	})
	if spare := slices.IndexFunc(t.spare, sameOp); i < 0 && spare >= 0 {
		i = len(t.unused)
		t.unused = append(t.unused, t.spare[spare])
		t.spare = slices.Delete(t.spare, spare, spare+1)
	}

	// Where the settings choose a model's provider, they choose among the permitted ones.
	sure, denial := t.permits.Predict(ability, op, args, t.environment)
	switch {
	case denial != nil:
		t.denial = denial
		if i >= 0 && t.unused[i].Error == denial.Error() {
			t.use(i)
		}
		return tape.Value{}, denial
	case !sure && ability == vm.AbilityFile:
		return t.stop(&Failure{
			Reason: "whether the rule may do " + request(ability, op, args) +
				" depends on the directory that it runs in",
		})
	case i < 0 && ability == vm.AbilityCheckpoint && !slices.ContainsFunc(t.unused, sameOp):
		return tape.Value{}, nil // nobody has answered, so it pauses
	case i < 0:
		failure := &Failure{Reason: `the case's "effects" have no answer left for ` + request(ability, op, args)}
		if nearest := slices.IndexFunc(t.unused, sameOp); nearest >= 0 {
			failure.Differences = differences(value.Path{}.Key("args"), t.unused[nearest].Args, args)
		}
		return t.stop(failure)
	}
	a := t.use(i)
	if a.Error == "" {
		return tape.JSON(value.AppendJSON(nil, a.Result))
	}
	err = errors.New(a.Error)
	if sure && host.IsDenial(err) && !host.IsRedirectDenial(err) {
		return t.stop(&Failure{
			Reason: "the case answers " + request(ability, op, args) +
				" with a denial, but the rule has that permission",
		})
	}
	return tape.Value{}, err
}

// use removes an answer from the unused ones, keeping their order, and returns it.
func (t *caseRunner) use(i int) Answer {
	a := t.unused[i]
	copy(t.unused[1:], t.unused[:i])
	t.unused = t.unused[1:]
	return a
}

func (t *caseRunner) stop(why *Failure) (tape.Value, error) {
	t.stopped = why
	return tape.Value{}, tape.ErrStopped
}
