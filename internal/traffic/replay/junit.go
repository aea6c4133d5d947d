package replay

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suite junitSuite `xml:"testsuite"`
}

type junitTotals struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Time     float64 `xml:"time,attr"`
}

type junitSuite struct {
	junitTotals
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// newJUnitCase and newJUnitMessage escape recorded text. XML has no form for most control characters,
// so its encoder would put U+FFFD in their place, and it would write the others raw.
func newJUnitCase(recording, name string) junitCase {
	return junitCase{Class: text.Escape(recording), Name: text.Escape(name)}
}

func newJUnitMessage(message string, lines []string) *junitMessage {
	escaped := make([]string, len(lines))
	for i, line := range lines {
		escaped[i] = text.Escape(line)
	}
	return &junitMessage{text.Escape(message), strings.TrimSpace(strings.Join(escaped, "\n"))}
}

func newJUnitSuite(recording string) *junitSuite {
	return &junitSuite{junitTotals: junitTotals{Name: "reprise replay " + text.Escape(recording)}}
}

// addVerdict adds the error that keeps a suite with no other from reading as green.
func (s *junitSuite) addVerdict(recording, message string, lines []string) {
	c := newJUnitCase(recording, "verdict")
	c.Error = newJUnitMessage(message, lines)
	s.Cases = append(s.Cases, c)
	s.Errors++
}

func (s *junitSuite) marshal() ([]byte, error) {
	s.Tests = len(s.Cases)
	text, err := xml.MarshalIndent(junitSuites{junitTotals: s.junitTotals, Suite: *s}, "", "  ")
	return []byte(xml.Header + string(text) + "\n"), err
}

// JUnitError returns JUnit XML for a replay that ended without a report.
func JUnitError(recording, why string) ([]byte, error) {
	suite := newJUnitSuite(recording)
	suite.addVerdict(recording, "the replay could not finish", []string{why})
	return suite.marshal()
}

// JUnit returns the report as JUnit XML, with a case for each route that had a pass and for each group.
// What is inconclusive is an error, so a replay that did not pass never reads as green.
func (r *Report) JUnit() ([]byte, error) {
	suite := newJUnitSuite(r.Recording.Name)
	suite.Time = r.Seconds
	for _, route := range r.Routes {
		if route.Counts.Passed > 0 {
			c := newJUnitCase(r.Recording.Name, route.Method+" "+route.Route)
			c.Output = fmt.Sprintf("%d passed", route.Counts.Passed)
			suite.Cases = append(suite.Cases, c)
		}
	}
	for _, g := range r.Groups {
		c := newJUnitCase(r.Recording.Name, g.Title()+": "+g.Summary())
		message := newJUnitMessage(fmt.Sprintf("%d %s: %s", g.Count, g.Outcome, g.Summary()), g.Example())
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
	if r.Verdict != VerdictPassed && suite.Failures+suite.Errors == 0 {
		suite.addVerdict(r.Recording.Name, "the verdict is "+string(r.Verdict), append([]string{r.Stopped}, r.Hints...))
	}
	return suite.marshal()
}
