package render

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reprise/reprise/internal/audit/diff"
)

func TestTape(t *testing.T) {
	t.Chdir(t.TempDir())
	const entries = `{"ability":"http","args":{"body":{"base64":"/w=="},"headers":[["Accept","*/*"]],"method":"PUT",` +
		`"url":"http://api.test/"},"op":"request",` +
		`"result":{"body":"one\r\n\n2 \u001b[2J\n","body_end":"unread","headers":[],"status":200},"seq":1}` + "\n" +
		`{"ability":"file","args":{"path":"a"},"error":{"message":"gone"},"op":"open","seq":2,"within":1}`
	const audit = `[{"ability":"db","args":"<chan int chan>","op":"open","result":"1","seq":0}]`
	full := `{"format":1,"kind":"tape"}` + "\n" + entries
	for _, c := range []struct {
		file   string
		asJSON bool
		want   string
	}{
		{full, false, `t: a tape of 2 effects

1 http.request
  args    PUT http://api.test/
          Accept: */*
          (1 byte, not text)
  result  200
          one

          2 \x1b[2J
          (the body is incomplete; --json says why)

2 file.open (within 1)
  args    {"path":"a"}
  error   gone
`},
		{full, true, `{"form":"full","effects":[` + strings.ReplaceAll(entries, "\n", ",") + "]}\n"},
		{audit, false, "t: a tape of 1 effect\n\n0 db.open\n  args    <chan int chan>\n  result  1\n"},
		{audit, true, `{"form":"audit","effects":` + audit + "}\n"},
	} {
		if err := os.WriteFile("t", []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.want, showTape(t, "t", c.asJSON)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func showTape(t *testing.T, path string, asJSON bool) string {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	loaded, err := diff.LoadTape(path)
	check(err)
	var out strings.Builder
	if !asJSON {
		check(Tape(&out, path, loaded))
		return out.String()
	}
	report, err := TapeJSON(loaded)
	check(err)
	data, err := Marshal(report)
	check(err)
	check(JSONLine(&out, nil, data))
	return out.String()
}
