package compare

import (
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

func (r *responses) compareFields(root value.Path, want, got httpmsg.Header) {
	if len(want)+len(got) == 0 || !r.rules.loosens(root) && sameFields(want, got) {
		return
	}
	want, got = r.compared(root, want), r.compared(root, got)
	if slices.Equal(want, got) && !r.rules.loosens(root) {
		return
	}
	a, _ := r.rules.apply(want.View(), slices.Clip(root))
	b, _ := r.rules.apply(got.View(), slices.Clip(root))
	diffs := slices.DeleteFunc(value.Diff(a, b), func(d value.Difference) bool { return fitsRedacted(d.A, d.B) })
	for _, diff := range diffs {
		r.found.add(root, diff)
	}
	if len(diffs) > 0 {
		// A digest follows its body, and needs no rule once the body has one.
		if len(r.verdict.Proposals) > 0 {
			a, b = want.Without(digests...).View(), got.Without(digests...).View()
		}
		r.propose(root, a, b)
		return
	}
	sameName := func(a, b httpmsg.Field) bool { return a.Name == b.Name }
	if !r.opts.SortedHeaders && !slices.EqualFunc(want, got, sameName) && !r.rules.names(Unordered, root) {
		r.found.note(root, "has the same fields in another order")
		if r.opts.Learn {
			r.verdict.Proposals = append(r.verdict.Proposals, Proposal{Unordered, root.String()})
		}
	}
}

// compared returns the fields that count, with names in lower case and origins levelled.
func (r *responses) compared(root value.Path, h httpmsg.Header) httpmsg.Header {
	if r.rules.names(Ignore, root) {
		return nil
	}
	var kept httpmsg.Header
	for _, f := range h {
		if slices.ContainsFunc(unstable, f.Is) || r.adjusted && slices.ContainsFunc(digests, f.Is) {
			if len(r.rules) > 0 {
				r.rules.names(Ignore, root.Key(strings.ToLower(f.Name))) // a spare rule is not a misspelt one
			}
			continue
		}
		f.Name = strings.ToLower(f.Name)
		if len(r.rules) == 0 || !r.rules.names(Ignore, root.Key(f.Name)) {
			f.Value = redact.Unlabel(string(r.origins.level([]byte(f.Value))))
			kept = append(kept, f)
		}
	}
	return kept
}
