package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// A Plan is everything that can be settled from a recording and the options alone. It holds no list of
// operations: what it does with each is a pure function of that operation.
type Plan struct {
	Digest            recording.Digest
	Inbound, Outbound int
	// Sends and Denied count the inbound operations by effect.
	Sends, Denied map[Effect]int
	// Missing lists the gates that are not passed. Nothing is sent unless it is empty.
	Missing []string

	rec        *recording.Recording
	opts       Options
	classifier *Classifier
	rules      *compare.Rules
	filter     filter
	auth       *credentials
	forwards   []sandbox.Forward

	services     map[string]*service // by origin
	dependencies map[string]bool     // origins
	inNames      route.Namer
	outNames     route.Namer
	marksMet     []bool // for each of the classifier's marks
	otherCalls   string // why the first call that is not HTTP cannot be checked, if there is one
	firstStart   time.Time
	firstTook    time.Duration // by the operation that began first
	// firstSkippedWrite began before any other write that is not sent.
	firstSkippedWrite struct {
		seq   int
		start time.Time
	}

	comparer *compare.Comparer
	redactor *redact.Redactor
	book     *answer.Book
}

// Bounds on what a plan remembers.
const (
	maxServices     = 10_000
	maxAliases      = 16
	maxDependencies = 1024
)

// NewPlan reads the recording, and nothing else. It starts no process and opens no socket.
func NewPlan(ctx context.Context, rec *recording.Recording, opts Options) (*Plan, error) {
	p := &Plan{
		Sends: map[Effect]int{}, Denied: map[Effect]int{},
		rec: rec, opts: opts, services: map[string]*service{}, dependencies: map[string]bool{},
	}
	if err := p.readOptions(); err != nil {
		return nil, err
	}
	var err error
	if p.Digest, err = rec.Visit(ctx, p.survey); err != nil {
		return nil, err
	}
	p.inNames.Settle()
	p.outNames.Settle()
	if err := p.auth.checkLabels(); err != nil {
		return nil, err
	}
	if err := p.passGates(); err != nil {
		return nil, err
	}
	p.comparer = compare.New(p.compareOptions())
	if opts.commandMode() {
		err = p.indexCalls(ctx)
	}
	return p, err
}

func (p *Plan) compareOptions() compare.Options {
	return compare.Options{
		Rules: p.rules, Redactor: p.redactor, Limits: httpmsg.Limits(p.rec.Limits()), Writes: p.Sends[Write] > 0,
		SortedHeaders: p.rec.Source == recording.HAR, ShowValues: p.opts.ShowValues, Learn: p.opts.LearnNoise,
	}
}

func (p *Plan) readOptions() (err error) {
	if err := p.opts.check(); err != nil {
		return err
	}
	if p.classifier, err = NewClassifier(p.opts.Settings); err != nil {
		return err
	}
	p.marksMet = make([]bool, len(p.classifier.marks))
	if p.rules, err = compare.NewRules(p.opts.Settings); err != nil {
		return err
	}
	if p.filter, err = newFilter(&p.opts); err != nil {
		return err
	}
	if p.auth, err = newCredentials(p.opts.Settings.AuthEnv); err != nil {
		return err
	}
	if p.redactor, err = catalog.NewRedactor(p.rec.Redaction); err != nil {
		return err
	}
	for _, text := range p.opts.Forwards {
		f, err := sandbox.ParseForward(text)
		if err != nil {
			return fmt.Errorf("--forward: %w", err)
		}
		if err := f.Check(sandboxNames); err != nil {
			return outcome.Refusedf("%w", err)
		}
		p.forwards = append(p.forwards, f)
	}
	return nil
}

// survey takes each operation once.
func (p *Plan) survey(op *recording.Operation, line recording.Line) error {
	p.progress(0, line.Offset)
	if op.Direction == recording.Out {
		p.Outbound++
		if !http1.Is(op) && p.otherCalls == "" {
			p.otherCalls = otherProtocol(op)
		}
		p.outNames.Learn(http1.Of(op).Request.Path())
		if origin := httpmsg.NormalOrigin(http1.Of(op).Request.Origin()); !p.dependencies[origin] && len(p.dependencies) < maxDependencies {
			p.dependencies[strings.Clone(origin)] = true
		}
		return nil
	}
	p.Inbound++
	p.inNames.Learn(http1.Of(op).Request.Path())
	p.auth.survey(&http1.Of(op).Request)
	if unplaced(op) {
		return nil
	}
	s := p.services[op.Destination]
	if s == nil {
		if len(p.services) >= maxServices {
			return fmt.Errorf("the recording has more than %d services", maxServices)
		}
		s = &service{origin: strings.Clone(op.Destination), chosen: p.opts.Service == "" || names(p.opts.Service, op.Destination)}
		p.services[s.origin] = s
	}
	if alias := http1.Of(op).Request.Origin(); len(s.aliases) < maxAliases && !slices.Contains(s.aliases, alias) {
		s.aliases = append(s.aliases, strings.Clone(alias))
	}
	for i, m := range p.classifier.marks {
		p.marksMet[i] = p.marksMet[i] || m.reaches(&http1.Of(op).Request, overridingMethods(&http1.Of(op).Request))
	}
	switch d := p.decide(op); {
	case d.Sends():
		p.Sends[d.Effect]++
		if p.firstStart.IsZero() || op.Start.Before(p.firstStart) {
			p.firstStart, p.firstTook = op.Start, op.Duration
		}
	case d.Denied:
		p.Denied[d.Effect]++
		fallthrough
	default:
		if first := &p.firstSkippedWrite; p.leavesOutAWrite(op, d) && (first.seq == 0 || op.Start.Before(first.start)) {
			first.seq, first.start = op.Seq, op.Start
		}
	}
	return nil
}

// unplaced reports whether op is a trace of loss whose service is not known, or is not HTTP. It is never
// sent, and since it could be any service's, no choice of one leaves it out.
func unplaced(op *recording.Operation) bool {
	return op.Destination == "" && op.State != recording.Complete || !http1.Is(op)
}

// unread reports whether op is an outbound call, or a whole connection, of which no request was captured.
func unread(op *recording.Operation) bool {
	return op.Direction == recording.Out && http1.Of(op).Request.Method == ""
}

// decide says what becomes of an inbound operation.
func (p *Plan) decide(op *recording.Operation) Decision {
	d := p.classifier.Decide(op, p.opts.allowed())
	if s := p.services[op.Destination]; !unplaced(op) && (s == nil || !s.chosen) {
		return Decision{Effect: d.Effect, Outcome: outcome.Skipped, Reason: "it is for another service than --service"}
	}
	// A request that the capture lost may have been one of those asked for.
	if lost := http1.Of(op).Request.Method == "" && d.Outcome == outcome.Inconclusive; !lost && !p.filter.passes(&http1.Of(op).Request) {
		return Decision{Effect: d.Effect, Outcome: outcome.Skipped, Reason: "it is filtered out"}
	}
	return d
}

// leavesOutAWrite reports whether not sending op may leave the target in another state than the recorded
// service was in. Signing in does not count, or nearly every recording would begin with such a write.
func (p *Plan) leavesOutAWrite(op *recording.Operation, d Decision) bool {
	s := p.services[op.Destination]
	return !d.Sends() && d.Effect != Read && d.Effect != Authentication && http1.Of(op).Request.Method != "" && s != nil && s.chosen
}

// indexCalls makes the book from which a copy's calls are answered.
func (p *Plan) indexCalls(ctx context.Context) error {
	p.book = answer.NewBook(p.rec, p.comparer, p.Outbound)
	if p.Outbound == 0 {
		return nil
	}
	err := p.rescan(ctx, func(op *recording.Operation, line recording.Line) error {
		if op.Direction == recording.Out && !unread(op) {
			p.book.Add(op, line.Offset)
		}
		return nil
	})
	if err != nil {
		return err
	}
	p.book.Sort(p.ownOrigins())
	err = p.rescan(ctx, func(op *recording.Operation, line recording.Line) error {
		var role answer.Role
		if op.Direction == recording.In {
			d := p.decide(op)
			role = answer.Role{Sent: d.Sends(), Write: d.Sends() && d.Effect == Write || p.leavesOutAWrite(op, d)}
		}
		p.book.Study(op, line.Offset, role)
		return nil
	})
	p.book.Seal()
	return err
}

// ownOrigins is every origin by which the chosen services are known so far.
func (p *Plan) ownOrigins() compare.Origins {
	var origins []string
	for _, s := range p.chosenServices() {
		origins = append(append(origins, s.aliases...), s.origin, "http://"+s.host)
	}
	return compare.NewOrigins(origins...)
}

// rescan visits a recording that must still be the one that was planned.
func (p *Plan) rescan(ctx context.Context, visit func(*recording.Operation, recording.Line) error) error {
	digest, err := p.rec.Visit(ctx, visit)
	if err == nil && digest != p.Digest {
		err = fmt.Errorf("%s: %w: it changed while it was being replayed", p.rec.Path, recording.ErrDamaged)
	}
	return err
}

// progress reports a place in the first pass over the recording, or in the last, which takes far longer.
func (p *Plan) progress(pass, offset int64) {
	const lastPassWeight = 9
	if p.opts.Progress != nil {
		p.opts.Progress(pass*p.rec.Size+offset*max(1, pass*lastPassWeight), (1+lastPassWeight)*p.rec.Size)
	}
}
