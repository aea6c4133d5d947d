package diff

import (
	"fmt"
	"testing"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func run(input, rate, output string) Execution {
	entry := tape.Entry{Seq: 1, Ability: "rates", Op: "get", Result: must(tape.JSON([]byte(rate)))}
	return Execution{
		Tape: must(tape.New([]tape.Entry{entry})),
		Run:  &Run{Input: must(value.Parse([]byte(input))), Output: must(value.Parse([]byte(output)))},
	}
}

func TestInputThenEffectsThenOutputAreCompared(t *testing.T) {
	base := run(`{"n":1}`, `2`, `{"total":2}`)
	for _, c := range []struct {
		other  Execution
		ignore []string
		want   string
	}{
		{base, nil, "[]"},
		{run(`{"n":2}`, `3`, `{"total":6}`), nil, "[input.n: 1 -> 2 result: 2 -> 3 output.total: 2 -> 6]"},
		{run(`{"n":2}`, `2`, `[]`), []string{"input.n"}, `[output: {"total":2} -> []]`},
		{
			run(`{"n":"1"}`, `2`, `{}`), []string{"input.n", "**.total"},
			`[input.n: 1 -> "1" output.total: 2 -> nothing]`,
		},
		{run(`{"m":1}`, `2`, `{"total":2}`), []string{"input"}, "[]"},
		{Execution{Tape: base.Tape}, nil, "[]"},
	} {
		var got []tape.Difference
		for _, d := range must(Compare(base, c.other, Options{Ignore: c.ignore})).Divergences {
			got = append(got, d.Differences...)
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("got %v, want %s", got, c.want)
		}
	}
}

func TestOnlyTheBoundaryOfAContentTypeIsLeftOut(t *testing.T) {
	posts := func(boundary, other string) Execution {
		post := func(seq int, contentType, body string) tape.Entry {
			const request = `{"method":"POST","url":"http://a.test/","headers":[["Content-Type",%q]],"body":%q}`
			return tape.Entry{
				Seq:     seq,
				Ability: "http",
				Op:      "request",
				Args:    must(tape.JSON(fmt.Appendf(nil, request, contentType, body))),
				Result:  must(tape.JSON([]byte(`{"status":200}`))),
			}
		}
		form := "--" + boundary + "\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--" + boundary + "--\r\n"
		return Execution{Tape: must(tape.New([]tape.Entry{
			post(1, "multipart/form-data; boundary="+boundary, form),
			post(2, other, "x"),
		}))}
	}
	found := must(Compare(posts("one", "text/plain"), posts("two", "text/html"), Options{})).Divergences
	if len(found) != 1 || found[0].Seq != 2 || found[0].Differences[0].Path != "args.header.content-type" {
		t.Errorf("got %+v", found)
	}
}
