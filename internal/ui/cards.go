package ui

import (
	"slices"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/verify"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
)

// A card shows the result of one check, for the templates "checks" and "notice".
type card struct {
	Name    string
	Tone    layout.Tone
	Verdict string
	Detail  string
	Line    int64 // of a record to look at, if any
}

// toneOfFinding colours a finding. Green is only for what passed with no caveat.
func toneOfFinding(f check.Finding) layout.Tone {
	switch {
	case f.Outcome == outcome.Failed:
		return layout.Bad
	case f.Outcome == outcome.Inconclusive, f.Caveat:
		return layout.Doubt
	case f.Outcome == outcome.Passed:
		return layout.Good
	}
	return layout.Plain
}

func findingCard(name string, f check.Finding) card {
	c := card{Name: name, Tone: toneOfFinding(f), Verdict: f.Title, Detail: sentences(f.Text), Line: f.Line}
	switch f.Kind {
	case check.Broken:
		c.Line-- // the line before the break is the last that can be shown, and may be the changed one
	case check.SealFault, check.Kind(verify.TornTail):
		c.Line = 0 // there is no record at that line
	}
	return c
}

// aspectCard shows the first few of an aspect's most severe findings.
func aspectCard(name string, a check.Aspect) card {
	const shown = 3
	findings := a.MostSevere()
	if len(findings) == 0 {
		return notCheckedCard(name, sentence(a.NotRun))
	}
	c := findingCard(name, findings[0])
	if c.Tone == layout.Good {
		// A green card still says what it leaves out.
		findings = append(findings, slices.DeleteFunc(a.With(outcome.Skipped), func(f check.Finding) bool {
			return f.Kind != check.Erased
		})...)
	}
	var details []string
	for _, f := range findings[:min(len(findings), shown)] {
		if f.Outcome == outcome.Skipped {
			f.Text = "not checked: " + f.Text
		}
		details = append(details, sentences(f.Text))
	}
	c.Detail = strings.Join(details, " ")
	return c
}

func notCheckedCard(name, why string) card {
	return card{Name: name, Tone: layout.Plain, Verdict: "Not checked", Detail: why}
}

// sentences makes a sentence of each of the first few lines of a message.
func sentences(message string) string {
	const shown = 2
	lines := strings.Split(message, "\n")
	lines = lines[:min(len(lines), shown)]
	for i, line := range lines {
		lines[i] = sentence(strings.TrimSuffix(line, ":"))
	}
	return strings.Join(lines, " ")
}

// dated takes the green from a card that may be out of date.
func (a age) dated(c card) card {
	if a.stale && c.Tone == layout.Good {
		c.Tone = layout.Info
		c.Verdict += " at " + a.began.UTC().Format(time.TimeOnly)
		c.Detail += " It is being verified again; reload to see."
	}
	return c
}

// cards returns a card for each aspect of the log.
func (s logStatus) cards() []card {
	return []card{
		s.quick.dated(aspectCard("Chain", s.Chain)),
		s.quick.dated(aspectCard("Seal", s.Seals)),
		s.slow.dated(aspectCard("Journals", s.Attachments)),
		s.quick.dated(aspectCard("Releases", s.Registry)),
	}
}

// verdictCard shows the verdict on the whole log, which is the one that audit-verify exits by.
func (s logStatus) verdictCard() card {
	verdict := s.Verdict()
	c := card{Tone: toneOfFinding(check.Finding{Outcome: verdict}), Verdict: "Verification " + string(verdict)}
	return s.slow.dated(s.quick.dated(c))
}
