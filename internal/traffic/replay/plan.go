package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/compare/httpcompare"
	"github.com/reprise/reprise/internal/traffic/credential"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/observe"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/route"
	"github.com/reprise/reprise/internal/traffic/sandbox"
)

// A Plan is everything that can be decided from a recording and the options alone. It holds no list of operations:
// what it does with each is a pure function of that operation.
type Plan struct {
	Digest            recording.Digest
	Inbound, Outbound int
	// Sends and Denied count the inbound operations by class.
	Sends, Denied map[Class]int
	// Missing lists the gates that are not passed. Nothing is sent unless it is empty.
	Missing []string

	// From the options.
	rec        *recording.Recording
	opts       Options
	classifier *Classifier
	settings   *compare.Settings
	filter     filter
	auth       *credentials
	redactor   *redact.Redactor
	forwards   []sandbox.Forward
	// shortSecrets are those of the user's that are too short for the redactor, which would find them in other text.
	shortSecrets []string

	// From what is stored with the recording. Each may be nil.
	keyring   *secret.Keyring
	baseline  *baseline.Baseline
	protected []string

	// fresh is empty until the plan is executed, and secrets gives labels their values in it.
	fresh   *fresh.Table
	secrets *credential.Source

	// From the recording.
	answerable    seqSet // the calls that [answer.CallOf] accepts
	labels        labelLog
	hasSecrets    bool
	writes        writeLog
	creations     creationOrder
	unreadable    unreadableLog
	pauses        pauseTally
	services      map[string]*service // by origin
	directory     directory
	inboundRoutes route.Namer
	callRoutes    route.Namer
	// routeClassUsed says, for each route class of the classifier, whether any request matches it.
	routeClassUsed []bool
	// otherCalls is why the first call in a protocol that cannot be replayed is unsupported, or "".
	otherCalls string
	// statements counts the calls to databases, and countedStatements those of them that a replay counts.
	statements, countedStatements int
	sendsWrites                   bool
	// These are the earliest of their kind by start time. lastEnd is when the last inbound operation ended.
	earliest, firstSent, firstSkippedWrite timing
	lastEnd                                time.Time

	// calls is set if the replay starts a copy.
	calls *answer.Index
	// observed is set if the recording has statements to a database that is forwarded.
	observed *observe.Index
	// ownOrigins is every origin by which the chosen services are known. It gains the copy's once that listens.
	ownOrigins atomic.Pointer[httpcompare.Origins]
}

// A timing says when an operation took place. The zero value is no operation.
type timing struct {
	seq      int
	start    time.Time
	duration time.Duration
}

func (t *timing) keepEarlier(op *recording.Operation) {
	if t.seq == 0 || op.Start.Before(t.start) {
		*t = timing{seq: op.Seq, start: op.Start, duration: op.Duration}
	}
}

// Bounds on what a plan remembers.
const (
	maxServices     = 10_000
	maxAliases      = 16
	maxDependencies = 1024
)

// Companions are what is stored beside a recording. Each may be nil.
type Companions struct {
	Keyring  *secret.Keyring
	Baseline *baseline.Baseline
	// Protected are the catalog's own paths, which a copy must never change.
	Protected []string
}

// NewPlan reads the recording, and nothing else. It starts no process and opens no socket.
func NewPlan(ctx context.Context, rec *recording.Recording, with Companions, opts Options) (*Plan, error) {
	p := &Plan{
		keyring:   with.Keyring,
		baseline:  with.Baseline,
		protected: with.Protected,
		fresh:     fresh.NewTable(),
		Sends:     map[Class]int{},
		Denied:    map[Class]int{},
		rec:       rec,
		opts:      opts,
		services:  map[string]*service{},
	}
	p.secrets = credential.NewSource(rec.ID, p.keyring, p.fresh)
	p.secrets.RealTokens = len(opts.Settings.AuthEnv) > 0 && !opts.Allowed.SignIn
	if err := p.readOptions(); err != nil {
		return nil, err
	}
	var err error
	if p.Digest, err = rec.Visit(ctx, p.survey); err != nil {
		return nil, err
	}
	p.inboundRoutes.Finish()
	p.callRoutes.Finish()
	p.writes.finish()
	p.sendsWrites = len(p.writes.writes) > 0
	if err := cmp.Or(p.auth.checkLabels(), p.checkSupplied()); err != nil {
		return nil, err
	}
	if err := p.checkGates(); err != nil {
		return nil, err
	}
	if opts.startsCopy() {
		err = p.indexCalls(ctx)
	}
	return p, err
}

func (p *Plan) limits() httpmsg.Limits { return httpmsg.Limits(p.rec.Limits()) }

func (p *Plan) readOptions() (err error) {
	if err := p.opts.check(); err != nil {
		return err
	}
	if p.classifier, err = NewClassifier(p.opts.Settings, p.opts.Names); err != nil {
		return err
	}
	p.routeClassUsed = make([]bool, len(p.classifier.routes))
	if p.settings, err = p.opts.Settings.comparison(); err != nil {
		return err
	}
	if p.filter, err = newFilter(&p.opts); err != nil {
		return err
	}
	if p.auth, err = newCredentials(p.opts.Settings.AuthEnv, p.opts.Names); err != nil {
		return err
	}
	if p.redactor, err = catalog.NewRedactor(p.rec.Redaction); err != nil {
		return err
	}
	p.secrets.OnOpen = p.redactor.RememberKept
	if err := p.supplySecrets(); err != nil {
		return err
	}
	for _, text := range p.opts.Forwards {
		f, err := sandbox.ParseForward(text)
		if err != nil {
			return p.opts.Names.Errorf("%s: %w", option.Forward, err)
		}
		if err := f.Check(p.opts.Names); err != nil {
			return outcome.Refusedf("%w", err)
		}
		p.forwards = append(p.forwards, f)
	}
	return nil
}

// survey is the first pass over the recording.
func (p *Plan) survey(op *recording.Operation, line recording.Line) error {
	p.progress(firstPass, line.Offset)
	p.earliest.keepEarlier(op)
	p.hasSecrets = p.hasSecrets || len(op.Secrets) > 0
	if op.Direction == recording.Out {
		p.surveyCall(op)
		return nil
	}
	p.Inbound++
	target := targetOf(op)
	p.inboundRoutes.Learn(target.Path)
	req := &http1.Of(op).Request
	p.auth.survey(req)
	p.secrets.Survey(op, nil)
	p.labels.survey(op, p.limits())
	if end := op.Start.Add(op.Duration); end.After(p.lastEnd) && op.State == recording.Complete {
		p.lastEnd = end
	}
	if hasNoService(op) {
		return nil
	}
	if err := p.addService(op.Destination, target.Origin); err != nil {
		return err
	}
	for i, r := range p.classifier.routes {
		p.routeClassUsed[i] = p.routeClassUsed[i] || r.matches(req, overridingMethods(req))
	}
	d := p.decide(op)
	if d.Sends() {
		p.Sends[d.Class]++
		p.firstSent.keepEarlier(op)
		p.pauses.add(op, d.Writes)
	}
	if d.Sends() && d.Writes {
		p.writes.add(op, target.Path)
	}
	if d.Sends() && d.Writes && p.opts.Concurrency <= 1 {
		p.creations.add(op, line.Offset, p.limits())
	}
	if d.Denied != "" {
		p.Denied[d.Denied]++
	}
	if p.skipsWrite(op, d) {
		p.firstSkippedWrite.keepEarlier(op)
	}
	return nil
}

func (p *Plan) surveyCall(op *recording.Operation) {
	p.Outbound++
	if _, ok := answer.CallOf(op); ok {
		p.answerable.add(op.Seq)
	}
	if statement, ok := op.Exchange.(proto.Statement); ok {
		p.statements++
		if purpose := statement.Purpose(); purpose != proto.Housekeeping && purpose != proto.Lookup {
			p.countedStatements++
		}
	}
	if isUnreadable(op) {
		p.unreadable.add(op)
	}
	p.unreadable.noteIfPartial(op)
	var answer []byte
	if resp := http1.Of(op).Response; resp != nil && p.opts.startsCopy() {
		answer, _ = resp.Decoded(p.limits()) // a body that was not kept has no keys
	}
	p.secrets.Survey(op, answer)
	if !replayable(op) && p.otherCalls == "" {
		p.otherCalls = otherProtocol(op)
	}
	target := targetOf(op)
	p.callRoutes.Learn(target.Path)
	p.directory.addCall(op, target.Origin)
}

// addService notes that a request which named the origin alias was delivered to destination.
func (p *Plan) addService(destination, alias string) error {
	s := p.services[destination]
	if s == nil {
		if len(p.services) >= maxServices {
			return fmt.Errorf("the recording has more than %d services", maxServices)
		}
		s = &service{
			origin: strings.Clone(destination),
			chosen: p.opts.Service == "" || namesOrigin(p.opts.Service, destination),
		}
		p.services[s.origin] = s
	}
	if len(s.aliases) < maxAliases && !slices.Contains(s.aliases, alias) {
		s.aliases = append(s.aliases, strings.Clone(alias))
	}
	return nil
}

// replayable reports whether op's protocol can take part in a replay.
func replayable(op *recording.Operation) bool {
	_, ok := op.Exchange.(proto.Replayable)
	return ok
}

// targetOf returns what op's request is addressed to. Its method is empty if there is no request that can be read.
func targetOf(op *recording.Operation) route.Target {
	if exchange, ok := op.Exchange.(proto.Replayable); ok {
		return exchange.Target()
	}
	return route.Target{Path: "/"}
}

// hasNoService reports whether an inbound operation is not HTTP, or records a loss at an unknown destination. It is
// never sent. Since it could belong to any service, choosing one service does not leave it out.
func hasNoService(op *recording.Operation) bool {
	return op.Destination == "" && op.State != recording.Complete || !http1.Is(op)
}

// decide says what happens to an inbound operation.
func (p *Plan) decide(op *recording.Operation) Decision {
	d := p.classifier.Decide(op, p.opts.allowed())
	if s := p.services[op.Destination]; !hasNoService(op) && (s == nil || !s.chosen) {
		return d.unwanted("it is for another service than " + p.opts.Names.Of(option.Service))
	}
	// A request that the capture lost may have been one that the filter passes.
	lost := !op.Exchange.HasRequest() && d.Outcome == outcome.Inconclusive
	if !lost && !p.filter.passes(op) {
		return d.unwanted("it is filtered out")
	}
	if d.Sends() && (!p.opts.startsCopy() || p.opts.Isolate == IsolateNever) && p.hasCardNumber(op) {
		d.Outcome = outcome.Skipped
		d.Reason = "it has a card number, and a made-up one could be someone's, so it goes only to an isolated copy"
	}
	return d
}

func (p *Plan) hasCardNumber(op *recording.Operation) bool {
	return slices.ContainsFunc(op.Secrets, func(info secret.Info) bool {
		return info.Shape.Alphabet == secret.Card &&
			(presents(&http1.Of(op).Request, info.Label, p.limits()) || strings.HasPrefix(info.At, "args."))
	})
}

// skipsWrite reports whether not sending op may leave the target in another state than the recorded service was in.
// Signing in does not count, or nearly every recording would begin with a skipped write. Signing up does.
func (p *Plan) skipsWrite(op *recording.Operation, d Decision) bool {
	if d.Sends() || !d.Writes || !http1.Of(op).HasRequest() || isSignIn(d.Class, targetOf(op).Path) {
		return false
	}
	s := p.services[op.Destination]
	return s != nil && s.chosen
}

// indexCalls builds the index from which a copy's calls are answered.
func (p *Plan) indexCalls(ctx context.Context) (err error) {
	p.updateOwnOrigins()
	if err := p.indexForwarded(ctx); err != nil {
		return err
	}
	p.calls, err = answer.NewIndex(p.rec, answer.IndexOptions{
		Scan: func(visit func(*recording.Operation, recording.Line) error) error {
			if p.Outbound == 0 {
				return nil // the pass would find nothing
			}
			return p.rescan(ctx, nil, visit)
		},
		ScanRequests: func(visit func(*recording.Operation, recording.Line) error) error {
			return p.rescan(ctx, p.answerable.lacks, visit)
		},
		SizeHint:      p.Outbound - p.statements,
		StatementHint: p.countedStatements,
		Habit:         p.baseline.HabitOf,
		Role:          p.roleOf,
		Observed:      p.observed.Has,
		Settings:      p.settings,
		Varies:        func(to route.Target) bool { return p.opts.learns() || len(p.callEntries(to)) > 0 },
		Normalize:     func(text []byte) []byte { return p.ownOrigins.Load().Normalize(text) },
	})
	return err
}

// callEntries returns the baseline's entries for a recorded call.
func (p *Plan) callEntries(to route.Target) baseline.Entries {
	if p.baseline == nil {
		return nil
	}
	return p.baseline.ForCall(to.Method + " " + p.callRoute(to))
}

func (p *Plan) updateOwnOrigins() {
	var origins []string
	for _, s := range p.chosenServices() {
		origins = append(origins, s.origin, "http://"+s.host)
		origins = append(origins, s.aliases...)
	}
	p.ownOrigins.Store(new(httpcompare.NewOrigins(origins...)))
}

// rescan makes another pass over the recording, and fails if that is no longer the one that was planned.
// wanted is as for [recording.Recording.VisitOnly].
func (p *Plan) rescan(
	ctx context.Context, wanted func(seq int) bool, visit func(*recording.Operation, recording.Line) error,
) error {
	digest, err := p.rec.VisitOnly(ctx, wanted, visit)
	if err == nil && digest != p.Digest {
		err = fmt.Errorf("%s: %w: it changed while it was being replayed", p.rec.Path, recording.ErrDamaged)
	}
	return err
}

// A pass is one of the two passes over the recording for which progress is shown.
type pass uint8

const (
	firstPass pass = iota
	lastPass
)

// progress reports an offset in a pass. The last pass sends the requests, so it has most of the weight.
func (p *Plan) progress(in pass, offset int64) {
	const lastPassWeight = 9
	if p.opts.Progress == nil {
		return
	}
	done := offset
	if in == lastPass {
		done = p.rec.Size + offset*lastPassWeight
	}
	p.opts.Progress(done, (1+lastPassWeight)*p.rec.Size)
}
