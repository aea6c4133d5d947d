package inspect

import (
	"cmp"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
)

// A Label describes one redacted value of a recording.
type Label struct {
	Label string      `json:"label"`
	Kind  secret.Kind `json:"kind"`  // "unknown" if the recording does not say
	Shape string      `json:"shape"` // in words
	// Seq and Place say where it first appears, such as "request body.password".
	Seq   int    `json:"first_seq"`
	Place string `json:"place"`
	User  string `json:"user,omitzero"` // the first user name that stands beside it
	// Issued is true if a response gave it before its receiver had sent it.
	Issued bool `json:"issued"`
	// Requests and Calls count the inbound and the outbound requests that present it.
	Requests int `json:"requests"`
	Calls    int `json:"calls"`

	first, inRequest, inCall, inResponse, inAnswer moment
	counted                                        int // the last operation that Requests or Calls has
}

// A moment is the earliest of the times that it has been shown, if any.
type moment struct {
	at  time.Time
	set bool
}

// show reports whether t is the earliest so far.
func (m *moment) show(t time.Time) bool {
	if m.set && !t.Before(m.at) {
		return false
	}
	*m = moment{at: t, set: true}
	return true
}

// before reports whether m happened, and other did not happen earlier.
func (m moment) before(other moment) bool { return m.set && (!other.set || m.at.Before(other.at)) }

// maxLabels bounds the memory of a survey.
const maxLabels = 20_000

// placed is an exchange that can say where its labels stand.
type placed interface {
	LabelPlaces(recording.Limits) []secret.Place
}

// labelSurvey gathers the labels of a recording into its report.
type labelSurvey struct {
	report *Report
	limits recording.Limits
	byName map[string]*Label
}

func (s *labelSurvey) add(op *recording.Operation) {
	var places []secret.Place
	if exchange, ok := op.Exchange.(placed); ok {
		places = exchange.LabelPlaces(s.limits)
	}
	for _, info := range op.Secrets {
		if side, path, ok := strings.Cut(info.At, "."); ok {
			places = append(places, secret.Place{Label: info.Label, InRequest: side == "args", Path: path})
		}
	}
	for _, place := range places {
		if label := s.named(place.Label); label != nil {
			label.addPlace(op, place)
		}
	}
	for _, info := range op.Secrets {
		// A description with no fingerprint only adds a signer.
		if label := s.byName[info.Label]; label != nil && info.Fingerprint != "" {
			label.Kind = secret.Kind(strings.Clone(string(info.Kind)))
			label.Shape = info.Shape.String()
		}
	}
}

// named returns the label, which it lists if it is new, or nil if too many are listed.
func (s *labelSurvey) named(name string) *Label {
	if label := s.byName[name]; label != nil {
		return label
	}
	if len(s.byName) == maxLabels {
		s.report.MoreLabels = true
		return nil
	}
	label := &Label{Label: strings.Clone(name), Kind: "unknown", Shape: secret.Shape{}.String()}
	s.byName[label.Label] = label
	s.report.Labels = append(s.report.Labels, label)
	return label
}

// addPlace goes by times and not by the order of operations, in which a request comes after the calls that it caused.
func (l *Label) addPlace(op *recording.Operation, place secret.Place) {
	inbound := op.Direction == recording.In
	at := op.Start
	if !place.InRequest {
		at = at.Add(op.Duration + 1) // a response follows its request, even if no duration was recorded
	}
	if l.first.show(at) {
		l.Seq = op.Seq
		l.Place = place.String()
	}
	l.User = cmp.Or(l.User, strings.Clone(place.User))
	switch {
	case place.InRequest && inbound:
		l.inRequest.show(at)
		l.count(&l.Requests, op)
	case place.InRequest:
		l.inCall.show(at)
		l.count(&l.Calls, op)
	case inbound:
		l.inResponse.show(at)
	default:
		l.inAnswer.show(at)
	}
	l.Issued = l.inResponse.before(l.inRequest) || l.inAnswer.before(l.inCall) && l.inAnswer.before(l.inRequest)
}

func (l *Label) count(n *int, op *recording.Operation) {
	if l.counted != op.Seq {
		l.counted = op.Seq
		*n++
	}
}
