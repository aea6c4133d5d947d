package compare_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/compare/httpcompare"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/route"
)

const (
	uuidA = "0b9f6c1e-52a7-4d38-9c41-7e2d8a5f3b60"
	uuidB = "d4e81a73-9b05-4f6c-a2d9-1c3b7e60f584"
	uuidC = "7a25f0d9-c6e3-41b8-8f17-b94e0d2c6a31"
	uuidD = "e1c7b392-0f4a-4a65-b8d0-63f5a9e71c2d"
)

// A replay compares the responses of one route, which is about orders.
type replay struct {
	t        testing.TB
	values   *fresh.Table
	comparer httpcompare.Comparer
	msg      compare.Message
	redacted []string
}

func newReplay(t testing.TB, opts compare.Options) *replay {
	opts.Values = fresh.NewTable()
	opts.Writes = true
	r := &replay{t: t, values: opts.Values, comparer: httpcompare.Comparer{Matcher: compare.NewMatcher(opts)}}
	r.msg.Site = proto.Site{Subject: "orders"}
	return r
}

func (r *replay) with(paths compare.Paths) *replay {
	settings, err := compare.NewSettings(http1.Protocol{}.Info().Paths, compare.Group{Paths: paths})
	if err != nil {
		r.t.Fatal(err)
	}
	r.msg.Scope = settings.ForInbound(route.Target{})
	return r
}

// response reads a body, which header lines and a blank line may precede.
func response(text string) *httpmsg.Response {
	resp := &httpmsg.Response{Status: 200}
	if head, body, ok := strings.Cut(text, "\n\n"); ok {
		for line := range strings.SplitSeq(head, "\n") {
			name, content, _ := strings.Cut(line, ": ")
			resp.Header = append(resp.Header, httpmsg.Field{Name: name, Value: content})
		}
		text = body
	}
	resp.Body.Data = []byte(text)
	return resp
}

func html(body string) string { return "Content-Type: text/html\n\n<!DOCTYPE html><body>" + body }

func xml(body string) string { return "Content-Type: application/xml\n\n" + body }

func (r *replay) compare(was, now string) compare.Result {
	want := response(was)
	want.Redacted = r.redacted
	r.comparer.Responses(want, response(now), httpcompare.Options{Message: r.msg})
	r.comparer.Commit()
	return r.comparer.Result()
}

// differs returns the paths of the differences, sorted and separated by spaces.
func (r *replay) differs(was, now string) string {
	var paths []string
	for _, d := range r.compare(was, now).Differences {
		paths = append(paths, d.Path)
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}

// A step is one response, and where it should differ.
type step struct {
	was, now, differs string
	creates           bool
}

func (r *replay) run(steps ...step) {
	r.t.Helper()
	for _, s := range steps {
		r.msg.Creates = s.creates
		if got := r.differs(s.was, cmp.Or(s.now, s.was)); got != s.differs {
			r.t.Errorf("%s\nand %s\ndiffer in %q, want %q", s.was, s.now, got, s.differs)
		}
	}
}

// calibrate compares one response, and returns its baseline after a trip through the file format. It returns nil if
// the response differs.
func (r *replay) calibrate(was, now string) *baseline.Baseline {
	r.msg.Learning = cmp.Or(r.msg.Learning, compare.LearnAll)
	result := r.compare(was, now)
	if len(result.Differences) > 0 {
		return nil
	}
	var learner baseline.Learner
	learner.Add("GET /", result.Findings)
	return must(baseline.Parse(must(must(learner.Baseline("")).Marshal())))
}

func (r *replay) using(b *baseline.Baseline) *replay {
	r.msg.Baseline = b.ForRoute("GET /")
	return r
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var keyring = secret.NewKey().Keyring("recording")
