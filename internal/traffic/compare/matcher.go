package compare

import (
	"hash/maphash"
	"slices"

	"github.com/reprise/reprise/internal/markup"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

// Options are what all the comparisons of one replay share.
type Options struct {
	Values   *fresh.Table
	Timeline *Timeline
	// Keyring is nil if the user's key is not the recording's.
	Keyring *secret.Keyring
	// Provenance may be nil.
	Provenance Provenance
	// Writes is true if the replay sends writes, so that it matters which ids have been seen unchanged.
	Writes bool
	Display
}

// A Message describes one comparison.
type Message struct {
	// Site is what the message's sites have in common. See [proto.SiteOf].
	Site     proto.Site
	Scope    Scope
	Baseline baseline.Entries
	Window   Window
	Learning Learning
	// HasVaried, if set, reports whether this calibration has already made a finding. It may then be made again where
	// Learning would not allow it, since a later replay accepts that change anyway.
	HasVaried func(baseline.Finding) bool
	// Secrets and Redacted are the recorded operation's labels, and the paths that redaction changed in the message.
	Secrets  []secret.Info
	Redacted []string

	// Call is true for a call to a dependency, and false for a response.
	Call bool
	// Statement is true for a call to a database, which keeps what it is given and gives it back.
	Statement bool
	// Seq is that of a recorded call.
	Seq int
	// HasStandIn is true for a statement if a request that may have led to it has a stand-in for a secret.
	HasStandIn bool
	// Creates is true for the response to a write that succeeded, and SignsIn for one to an authentication.
	Creates, SignsIn bool
	// Request is what led to the message. It may be nil.
	Request Request
	// Normalize, if set, is that of [proto.IdentityOptions]. It is for text that the caller cannot see, such as claims.
	Normalize func([]byte) []byte
	// Raw, if set, returns a value of a live statement as it was sent, for a path at which it has one.
	Raw func(at value.Path) (raw string, ok bool)
	// EachOccursOnce, if set, reports whether each of two values certainly occurs only once in its side of the message.
	EachOccursOnce func(recorded, live string) bool
}

// A Request is the inbound request that a response answers, or those during which a call is made.
type Request interface {
	// Mentions reports whether the client gave a value, as an id of the given kind if it is short.
	Mentions(kind, text string) bool
	// Presents reports whether the recorded request has the secret with the given label.
	Presents(label string) bool
	// Announces reports whether a write's recorded response gives a new id, and of which kind.
	Announces(id string) (kind string, ok bool)
}

// A Matcher makes one comparison at a time, and reuses its memory. It is not safe for concurrent use.
type Matcher struct {
	opts  Options
	draft *fresh.Draft
	msg   Message

	// site is that of the value being compared. Its path is the recorded value's.
	site    proto.Site
	lengths []int  // of the list, for each index in the path
	syntax  string // the type of the body being compared
	// inputName is the name of the form's field whose value is being compared, or "".
	inputName string
	// verifying is true in the second pass, which binds nothing.
	verifying bool
	// trying is true while only the fact of a difference is wanted, and ignoring while none is.
	trying, ignoring bool
	// hidDocument is true once a placeholder has stood for a document or a list, whose type only the live side has.
	hidDocument bool
	// estimating is true while only a rough count of differences is wanted.
	estimating bool

	notes
	seed     maphash.Seed
	patterns map[uint64]string // see [Matcher.pattern]
	secrets  map[secretKey]int // positions in msg.Secrets; see [Matcher.described]
}

// notes are what a comparison has found so far.
type notes struct {
	differences []difference
	excuses     []Excuse
	findings    []baseline.Finding
	echoes      []Echo
	firsts      []first
	notCompared []string
	unchecked   []string
	// changed counts the scalars that differ and were accepted, and loosened the parts that were not compared in order.
	changed, loosened int
}

// A first is the place at which a fresh value was bound.
type first struct {
	recorded string // empty for a secret
	excuse   Excuse
	finding  *baseline.Finding
}

// NewMatcher returns a matcher for one replay.
func NewMatcher(opts Options) *Matcher {
	return &Matcher{
		opts:     opts,
		draft:    opts.Values.NewDraft(),
		seed:     maphash.MakeSeed(),
		patterns: map[uint64]string{},
		secrets:  map[secretKey]int{},
	}
}

// Run makes a comparison. compareParts calls [Matcher.Compare] and [Matcher.Note] for the parts of the message.
//
// It may be called twice. A value's first appearance can come late in the walk, after a link that contains it, so a
// walk that has bound values is repeated with those bindings in force from the start.
func (m *Matcher) Run(msg Message, compareParts func()) {
	m.msg = msg
	m.verifying = false
	m.hidDocument = false
	clear(m.secrets)
	m.rollback(mark{})
	compareParts()
	if m.draft.Bound() == 0 || m.boundOnlyLoneValue() {
		return
	}
	moved := m.draft.DropMoved()
	m.draft.DropSecrets()
	firsts := slices.DeleteFunc(m.firsts, func(f first) bool { return f.recorded == "" || moved[f.recorded] })
	m.rollback(mark{draft: m.draft.Mark()})
	m.firsts = firsts
	m.verifying = true
	compareParts()
}

// boundOnlyLoneValue reports whether a walk that matched has bound one value, which stands nowhere else. That is the
// usual response to a write, and a second walk could find nothing more in it.
func (m *Matcher) boundOnlyLoneValue() bool {
	if m.msg.EachOccursOnce == nil || len(m.differences) > 0 || len(m.msg.Secrets) > 0 || m.msg.Learning != LearnNothing {
		return false
	}
	recorded, live, ok := m.draft.OnlyBinding()
	return ok && m.msg.EachOccursOnce(recorded, live)
}

// Compare compares the recorded and the live value of one part of a message. bodyType is as in a [proto.Identity].
func (m *Matcher) Compare(root value.Path, section proto.Section, bodyType string, recorded, live value.Value) {
	path := append(m.site.Path[:0], root...)
	m.site = m.msg.Site
	m.site.Path = path
	m.site.Section = section
	m.lengths = m.lengths[:0]
	m.syntax = bodyType
	m.value(recorded, live, len(m.msg.Scope) > 0)
}

// Bind is Compare for a part that is ignored. It only binds the fresh values in it.
func (m *Matcher) Bind(root value.Path, section proto.Section, recorded, live value.Value) {
	m.Compare(root, section, "", value.Value{}, value.Value{})
	m.ignore(recorded, live)
}

// Accepted returns how many scalars have so far been accepted although they differ. exact is false if some part was
// ignored or reordered, so that the count says nothing about the bytes.
func (m *Matcher) Accepted() (scalars int, exact bool) { return m.changed, m.loosened == 0 }

// A mark is a point to which a comparison can be rolled back.
type mark struct {
	draft                                                                  fresh.Mark
	differences, excuses, findings, echoes, firsts, notCompared, unchecked int
	changed, loosened                                                      int
}

func (m *Matcher) mark() mark {
	return mark{
		draft: m.draft.Mark(), differences: len(m.differences), excuses: len(m.excuses), findings: len(m.findings),
		echoes: len(m.echoes), firsts: len(m.firsts), notCompared: len(m.notCompared), unchecked: len(m.unchecked),
		changed: m.changed, loosened: m.loosened,
	}
}

func (m *Matcher) rollback(to mark) {
	m.draft.Rollback(to.draft)
	m.notes = notes{
		differences: m.differences[:to.differences],
		excuses:     m.excuses[:to.excuses],
		findings:    m.findings[:to.findings],
		echoes:      m.echoes[:to.echoes],
		firsts:      m.firsts[:to.firsts],
		notCompared: m.notCompared[:to.notCompared],
		unchecked:   m.unchecked[:to.unchecked],
		changed:     to.changed,
		loosened:    to.loosened,
	}
}

func (m *Matcher) inMarkup() bool { return m.syntax == proto.TypeHTML || m.syntax == proto.TypeXML }

// matches reports whether a setting of the given kind names the value being compared.
func (m *Matcher) matches(kind Kind) bool {
	return len(m.msg.Scope) > 0 && m.msg.Scope.matches(kind, m.site.Path, m.inMarkup())
}

// value compares two values at the present path. scoped is false once no setting can name anything at or below it.
func (m *Matcher) value(recorded, live value.Value, scoped bool) {
	scoped = scoped && !m.ignoring && (m.inMarkup() || m.msg.Scope.reaches(m.site.Path))
	if scoped && m.matches(Ignore) {
		m.ignore(recorded, live)
		return
	}
	if m.inMarkup() && recorded.Kind() != live.Kind() {
		m.elements(recorded, live, scoped)
		return
	}
	switch kind := recorded.Kind(); {
	case m.hiddenWhole(recorded, live):
	case kind != live.Kind():
		m.differ(typeChange(recorded, live), recorded, live)
	case kind == value.KindRecord:
		m.record(recorded, live, scoped)
	case kind == value.KindList:
		m.list(recorded.Items(), live.Items(), scoped)
	case kind == value.KindText:
		m.text(recorded, live, scoped)
	case kind != value.KindNil:
		m.literal(recorded, live)
	}
}

// ignore compares only the type of two values. It still binds the fresh values in them, which later requests need.
func (m *Matcher) ignore(recorded, live value.Value) {
	if recorded.Kind() != live.Kind() && !m.inMarkup() {
		m.differ(typeChange(recorded, live), recorded, live)
		return
	}
	before := m.mark()
	trying := m.trying
	m.trying = false
	m.ignoring = true
	m.value(recorded, live, false)
	m.ignoring = false
	m.trying = trying

	kept := m.mark()
	before.draft = kept.draft
	before.firsts = kept.firsts
	before.echoes = kept.echoes
	m.rollback(before)
	m.loosened++
}

// elements compares markup in which one side has several elements and the other has one, or in which one element has
// only text and the other has more.
func (m *Matcher) elements(recorded, live value.Value, scoped bool) {
	asList := func(v value.Value) []value.Value {
		if v.Kind() == value.KindList {
			return v.Items()
		}
		return []value.Value{v}
	}
	asRecord := func(v value.Value) value.Value {
		switch {
		case v.Kind() == value.KindRecord:
			return v
		case v.Text() == "":
			return value.Record()
		}
		return value.Record(value.Field{Key: markup.TextKey, Value: v})
	}
	if recorded.Kind() == value.KindList || live.Kind() == value.KindList {
		m.list(asList(recorded), asList(live), scoped)
		return
	}
	m.record(asRecord(recorded), asRecord(live), scoped)
}

func (m *Matcher) enter(step value.Step) { m.site.Path = append(m.site.Path, step) }

func (m *Matcher) leave() { m.site.Path = m.site.Path[:len(m.site.Path)-1] }

func (m *Matcher) enterItem(index, length int) {
	m.enter(value.Step{Kind: value.StepIndex, Index: index})
	m.lengths = append(m.lengths, length)
}

func (m *Matcher) leaveItem() {
	m.leave()
	m.lengths = m.lengths[:len(m.lengths)-1]
}

// try reports whether compare finds no difference, and then takes back all that it did.
func (m *Matcher) try(compare func()) bool {
	defer m.rollback(m.mark())
	return m.attempt(compare)
}

// attempt reports whether compare finds no difference. It takes back what compare did only if there is one.
func (m *Matcher) attempt(compare func()) bool {
	before := m.mark()
	trying := m.trying
	m.trying = true
	compare()
	m.trying = trying
	if len(m.differences) == before.differences {
		return true
	}
	m.rollback(before)
	return false
}

// estimate returns roughly how many differences compare finds, and takes back all that it did.
func (m *Matcher) estimate(compare func()) int {
	before := m.mark()
	defer m.rollback(before)
	m.estimating = true
	compare()
	m.estimating = false
	return len(m.differences) - before.differences
}

// givesUp reports whether a trial has found a difference since the given count.
func (m *Matcher) givesUp(differences int) bool { return m.trying && len(m.differences) > differences }
