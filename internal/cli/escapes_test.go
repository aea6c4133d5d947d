//go:build unix

package cli

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/outcome"
)

// controls has each kind of control character, and letters to show that none was dropped.
const controls = "a\x00b\tc\nd\re\x1bf\x7fg\u0085h\u009bi\u202ej\u2066k"

// unescaper undoes each escape that a report may use for a control character.
var unescaper = strings.NewReplacer(
	`\x00`, "\x00", `\u0000`, "\x00", "%00", "\x00", `\t`, "\t", "%09", "\t",
	`\n`, "\n", "%0A", "\n", `\r`, "\r", "%0D", "\r",
	`\x1b`, "\x1b", `\u001b`, "\x1b", "%1B", "\x1b", `\x7f`, "\x7f", `\u007f`, "\x7f", "%7F", "\x7f",
	`\u0085`, "\u0085", "%C2%85", "\u0085", `\u009b`, "\u009b", "%C2%9B", "\u009b",
	`\u202e`, "\u202e", "%E2%80%AE", "\u202e", `\u2066`, "\u2066", "%E2%81%A6", "\u2066", `\x9b`, "\x9b",
)

// wantEscaped checks that a report has each of some texts, and has them only as escapes.
func wantEscaped(t *testing.T, name, report string, texts ...string) {
	t.Helper()
	raw := func(r rune) bool {
		return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) || r == utf8.RuneError
	}
	if strings.HasSuffix(name, ".csv") {
		report = strings.ReplaceAll(report, "\r\n", "\n")
	} else if _, body, isPage := strings.Cut(report, "</style>"); isPage {
		report = body
	}
	if i := strings.IndexFunc(report, raw); i >= 0 {
		t.Errorf("%+q has a raw or replaced character: %+q", name, report[max(i-60, 0):min(i+20, len(report))])
	}
	// Text that is JSON already gets a second backslash where it is quoted again.
	read := unescaper.Replace(strings.NewReplacer(`\\`, `\`, "\n", " ").Replace(report))
	for _, text := range texts {
		if !strings.Contains(read, text) {
			t.Errorf("%+q lacks %+q: %+q", name, text, report[:min(len(report), 2000)])
		}
	}
}

// wantReports runs a command as it is and with --json, and checks all that it prints.
func (s reportDir) wantReports(code outcome.ExitCode, args []string, texts ...string) {
	s.t.Helper()
	stdout, stderr := s.run(code, args...)
	wantEscaped(s.t, strings.Join(args, " "), stdout+stderr, texts...)
	stdout, stderr = s.run(code, append(slices.Clone(args), "--json")...)
	wantEscaped(s.t, strings.Join(args, " ")+" --json", stdout, texts...)
	wantEscaped(s.t, strings.Join(args, " ")+" --json, on stderr", stderr)
}

func TestReportsOfRunsKeepControlCharactersAsEscapes(t *testing.T) {
	t.Parallel()
	s := newReportDir(t)
	const header = "Rule:\n  id: notes\n  version: 1.0.0\ninputs:\n  note\n  extra\n"
	key := "K" + controls
	text := "V" + controls
	label := "L" + strings.ReplaceAll(controls, "\x00", "") // no argument has a NUL
	s.write("notes.dvl", header+"Respond with extra\n")
	s.write("draft.dvl", header+"Respond with record with note as other\n")
	s.write("fails.dvl", header+"Fail with note\n")
	s.write("one.json", s.json(map[string]any{"note": text, "extra": map[string]string{key: text}}))
	s.write("two.json", s.json(map[string]any{"note": "plain", "extra": map[string]string{key: "plain"}}))
	logged := func(rule, input string) []string {
		return []string{
			"run", rule, "--input", input, "--label", label + "=" + label,
			"--audit-log", "log", "--journal", "log.attachments",
		}
	}
	words := strings.Fields

	s.wantReports(outcome.ExitOK, logged("notes.dvl", "@one.json"), key, text)
	s.run(outcome.ExitOK, logged("notes.dvl", "@two.json")...)
	s.wantReports(outcome.ExitOK, words("run notes.dvl --inputs one.json"), key, text)
	s.wantReports(outcome.ExitRuleFailed, words("run fails.dvl --input @one.json"), text)
	s.wantReports(outcome.ExitOK, words("log log"), label)
	s.wantReports(outcome.ExitOK, words("show log --line 1 --explain"), key, text, label)
	s.wantReports(outcome.ExitRuleFailed, words("diff log:1 log:3 --all"), key, text)
	s.wantReports(outcome.ExitOK, words("erase log --line 1"), label)
	s.wantReports(outcome.ExitOK, words("backtest draft.dvl log --csv out.csv --html out.html"), key, text, label)
	wantEscaped(t, "out.csv", s.read("out.csv"), key, text, label)
	wantEscaped(t, "out.html", s.read("out.html"), key, text, label)

	failingCase := map[string]any{"name": key, "input": map[string]string{"extra": text}, "expected": 1}
	s.write("notes.cases.json", s.json([]any{failingCase}))
	s.wantReports(outcome.ExitVerifyFailed, words("evidence notes.dvl"), key)

	// A receipt holds the sealed bytes, so it is its report that has the escapes.
	s.run(outcome.ExitOK, "keygen", "audit")
	s.run(outcome.ExitOK, words("seal log --key audit.key --output seal")...)
	receipt, _ := s.run(outcome.ExitOK, words("receipt create log --line 1 --seal seal --with-journal")...)
	s.write("receipt", receipt)
	s.wantReports(outcome.ExitOK, words("receipt verify receipt --key audit.pub"), key, text, label)

	path := label + "\x9b"
	for _, command := range []string{"check", "run", "audit-verify", "log", "import"} {
		s.wantReports(outcome.ExitUsage, []string{command, path}, path)
	}
}

func TestReportsOfRecordingsKeepControlCharactersAsEscapes(t *testing.T) {
	t.Parallel()
	s := newReportDir(t)
	const header, path = "Ha\tb\u0085c\u009bd\u202ee", "/Pa\u0085b\u009bc\u202ed" // all that HTTP lets through
	key := "K" + controls
	oneLine := strings.ReplaceAll(controls, "\n", "") + "\n" // only the lines that differ are shown
	recorded := "R" + oneLine
	replayed := "N" + oneLine
	s.importGets([]string{path}, header, s.json(map[string]string{key: recorded}))
	body := s.json(map[string]string{key: replayed})
	replay := s.replayAgainst(func() (string, string) { return "other", body })

	s.wantReports(outcome.ExitOK, strings.Fields("inspect shop --operations"), path)
	s.wantReports(outcome.ExitOK, strings.Fields("replay shop"), path)
	all := []string{path, header, key, recorded, replayed}
	replay = append(replay, "--show-values", "--junit", "out.xml", "--html", "out.html")
	s.wantReports(outcome.ExitVerifyFailed, replay, all...)
	wantEscaped(t, "out.xml", s.read("out.xml"), all...)
	wantEscaped(t, "out.html", s.read("out.html"), all...)
	har, _ := s.run(outcome.ExitOK, "export", "shop")
	wantEscaped(t, "export", har, all[:4]...)
}
