// Package junit writes the report of a replay as JUnit XML, for CI systems. Start with [Replay].
package junit

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/replay"
)

type testSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	totals
	Suite testSuite `xml:"testsuite"`
}

type totals struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     float64 `xml:"time,attr"`
}

type testSuite struct {
	totals
	Cases []testCase `xml:"testcase"`
}

type testCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Failure *caseMessage `xml:"failure"`
	Error   *caseMessage `xml:"error"`
	Skipped *caseMessage `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type caseMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// newCase and newMessage escape recorded text. XML has no form for most control characters,
// so its encoder would put U+FFFD in their place, and it would write the others raw.
func newCase(recording, name string) testCase {
	return testCase{Class: text.Escape(recording), Name: text.Escape(name)}
}

func newMessage(message string, lines []string) *caseMessage {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = text.Escape(line)
	}
	return &caseMessage{Message: text.Escape(message), Text: strings.TrimSpace(strings.Join(escaped, "\n"))}
}

func newSuite(recording string) *testSuite {
	return &testSuite{totals: totals{Name: "reprise replay " + text.Escape(recording)}}
}

// addVerdict adds an error for the replay as a whole, so that a suite with no other error is not shown as passed.
func (s *testSuite) addVerdict(recording, message string, lines []string) {
	c := newCase(recording, "verdict")
	c.Error = newMessage(message, lines)
	s.Cases = append(s.Cases, c)
	s.Errors++
}

func (s *testSuite) marshal() ([]byte, error) {
	s.Tests = len(s.Cases)
	data, err := xml.MarshalIndent(testSuites{totals: s.totals, Suite: *s}, "", "  ")
	return []byte(xml.Header + string(data) + "\n"), err
}

// ReplayError returns JUnit XML for a replay that ended without a report.
func ReplayError(recording, why string) ([]byte, error) {
	suite := newSuite(recording)
	suite.addVerdict(recording, "the replay could not finish", []string{why})
	return suite.marshal()
}

// Replay returns the report as JUnit XML, with a case for each route that had a pass and for each group.
// An inconclusive group is an error, so a replay that did not pass is never shown as passed.
func Replay(r *replay.Report) ([]byte, error) {
	suite := newSuite(r.Recording.Name)
	suite.Time = r.Seconds
	for _, route := range r.Routes {
		if route.Counts.Passed > 0 {
			c := newCase(r.Recording.Name, route.Method+" "+route.Route)
			c.Output = fmt.Sprintf("%d passed", route.Counts.Passed)
			suite.Cases = append(suite.Cases, c)
		}
	}
	for _, g := range r.Groups {
		c := newCase(r.Recording.Name, g.Title()+": "+g.Summary())
		message := newMessage(fmt.Sprintf("%d %s: %s", g.Count, g.Outcome, g.Summary()), g.Example())
		switch g.Outcome {
		case outcome.Failed:
			c.Failure = message
			suite.Failures++
		case outcome.Inconclusive:
			c.Error = message
			suite.Errors++
		default:
			c.Skipped = message
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, c)
	}
	if r.Verdict != replay.VerdictPassed && suite.Failures+suite.Errors == 0 {
		suite.addVerdict(r.Recording.Name, "the verdict is "+string(r.Verdict), append([]string{r.Stopped}, r.Hints...))
	}
	return suite.marshal()
}
