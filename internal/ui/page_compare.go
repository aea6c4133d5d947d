package ui

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/changes"
	"github.com/reprise/reprise/internal/audit/diff"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/tape"
)

type comparePage struct {
	A, B        entry
	Verdict     card
	Chain       card
	Changes     changes.Outline // between the two versions
	MoreChanges int
	Steps       []step
	Pages       pager
}

// step is the input, one effect or the output, on both sides.
type step struct {
	part string
	seq  int

	Title       string
	Differs     bool
	First       bool // it is the first step that differs
	Unchecked   bool
	Differences []tape.Difference
	More        int // differences that are not listed
	Sides       [2]side
}

// side has a value or an effect, or neither if only the other run got this far.
type side struct {
	Value  *listing
	Effect *effect
}

func (s *Site) comparePage(r *http.Request) (view, error) {
	ctx := r.Context()
	query := r.URL.Query()
	if s.index != nil && (number(query, "a") == 0 || number(query, "b") == 0) {
		return view{}, &problem{
			Status: http.StatusBadRequest,
			Title:  "Choose two runs",
			Text: "Select one run as A and another as B in the list, " +
				"or open a run and give the line to compare it with.",
		}
	}
	var (
		p          = new(comparePage)
		journals   [2]*reprise.Journal
		executions [2]diff.Execution
		fault, err error
	)
	for i, e := range []*entry{&p.A, &p.B} {
		if *e, fault, err = s.entry(ctx, number(query, "ab"[i:i+1])); err != nil {
			return view{}, err
		}
		refusal := &problem{
			Status: http.StatusConflict,
			Title:  fmt.Sprintf("Line %d cannot be compared", e.Line),
			Text:   "It is not the record of a run.",
		}
		if e.Run == nil {
			return view{}, refusal
		}
		var journal card
		journals[i], journal = s.journal(ctx, e.Run)
		if journals[i] == nil {
			refusal.Tone = journal.Tone
			refusal.Text = journal.Detail
			return view{}, refusal
		}
		if executions[i], err = diff.OfRun(e.Run, journals[i]); err != nil {
			return view{}, err
		}
		// A Go function has no artifact, and the runs can be compared without one.
		executions[i].Run.Rule, _ = s.archive().Program(ctx, e.Run)
	}
	report, err := diff.Compare(executions[0], executions[1], diff.Options{})
	if err != nil {
		return view{}, err
	}
	p.Chain = aspectCard("Chain", s.status(ctx, fault).Chain)
	p.Verdict = comparisonCard(report)
	const maxSections, itemsPerSection = 20, 20
	p.Changes = report.Changes.Outline(itemsPerSection)
	p.MoreChanges = max(len(p.Changes)-maxSections, 0)
	p.Changes = p.Changes[:len(p.Changes)-p.MoreChanges]

	const stepsPerPage = 25
	steps := stepsOf(report, journals)
	if first := slices.IndexFunc(steps, func(s step) bool { return s.First }); first >= 0 && !query.Has("steps") {
		r.URL.RawQuery += fmt.Sprintf("&steps=%d", first/stepsPerPage+1)
	}
	p.Steps, p.Pages = paged(r, "steps", steps, stepsPerPage)
	for i := range p.Steps {
		p.Steps[i].Sides = [2]side{p.Steps[i].of(journals[0]), p.Steps[i].of(journals[1])}
	}
	return view{"compare.html", fmt.Sprintf("Lines %d and %d", p.A.Line, p.B.Line), p}, nil
}

func comparisonCard(r *diff.Report) card {
	var c card
	switch r.Verdict() {
	case outcome.Passed:
		c = card{Tone: layout.Good, Verdict: "The same", Detail: "The inputs, the effects and the outputs are the same."}
	case outcome.Failed:
		first := r.Divergences[0]
		where := "the " + first.Part
		if first.Part == diff.PartEffect {
			where = fmt.Sprint("effect ", first.Seq)
		}
		c.Tone = layout.Info
		c.Verdict = "They first differ at " + where
		c.Detail = "They differ in " + layout.Count(int64(len(r.Divergences)), "step") + "."
	default:
		c.Tone = layout.Doubt
		c.Verdict = "No difference found"
		c.Detail = "A body that was not kept could not be compared."
	}
	if r.ByMeaning {
		c.Detail += " HTTP calls are compared by meaning."
	}
	return c
}

func stepsOf(r *diff.Report, journals [2]*reprise.Journal) []step {
	var seqs []int
	for _, j := range journals {
		for _, e := range j.Tape.Entries() {
			seqs = append(seqs, e.Seq)
		}
	}
	slices.Sort(seqs)
	seqs = slices.Compact(seqs)
	steps := []step{{part: diff.PartInput, Title: "Input"}}
	for _, seq := range seqs {
		steps = append(steps, step{part: diff.PartEffect, seq: seq, Title: fmt.Sprint("Effect ", seq)})
	}
	steps = append(steps, step{part: diff.PartOutput, Title: "Output"})
	effectAt := func(seq int) *step {
		i, _ := slices.BinarySearch(seqs, seq)
		return &steps[1+i]
	}
	for _, seq := range r.Unchecked {
		effectAt(seq).Unchecked = true
	}
	for i, d := range r.Divergences {
		s := &steps[0]
		switch d.Part {
		case diff.PartEffect:
			s = effectAt(d.Seq)
		case diff.PartOutput:
			s = &steps[len(steps)-1]
		}
		const most = 20
		s.Differs = true
		s.First = i == 0
		s.Differences = d.Differences[:min(len(d.Differences), most)]
		s.More = len(d.Differences) - len(s.Differences)
	}
	return steps
}

func (s *step) of(j *reprise.Journal) side {
	switch s.part {
	case diff.PartInput:
		return side{Value: listJSON(j.Input, maxListed)}
	case diff.PartOutput:
		return side{Value: listJSON(j.Output, maxListed)}
	}
	entries := j.Tape.Entries()
	if i := slices.IndexFunc(entries, func(e tape.Entry) bool { return e.Seq == s.seq }); i >= 0 {
		return side{Effect: effectOf(&entries[i])}
	}
	return side{}
}
