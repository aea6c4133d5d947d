// Package junit writes the report of a replay as JUnit XML, for CI systems. Start with [Replay].
//
// The output fits Windy Road's schema for Ant, which allows no attributes on the root and no output in a case.
package junit

import (
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/replay"
)

type testSuites struct {
	XMLName xml.Name  `xml:"testsuites"`
	Suite   testSuite `xml:"testsuite"`
}

// testSuite has its elements in the order that the schema requires.
type testSuite struct {
	Name      string `xml:"name,attr"`
	Tests     int    `xml:"tests,attr"`
	Failures  int    `xml:"failures,attr"`
	Errors    int    `xml:"errors,attr"`
	Skipped   int    `xml:"skipped,attr"`
	Time      string `xml:"time,attr"`
	Timestamp string `xml:"timestamp,attr"`
	Hostname  string `xml:"hostname,attr"`
	Package   string `xml:"package,attr"`
	ID        int    `xml:"id,attr"`

	Properties  struct{}   `xml:"properties"`
	Cases       []testCase `xml:"testcase"`
	Output      string     `xml:"system-out"`
	ErrorOutput string     `xml:"system-err"`

	output []string // the lines of Output
}

type testCase struct {
	Class string `xml:"classname,attr"`
	Name  string `xml:"name,attr"`
	// Time is required, and always zero, since the operations of different cases overlap.
	Time    int          `xml:"time,attr"`
	Failure *caseMessage `xml:"failure"`
	Error   *caseMessage `xml:"error"`
	Skipped *caseMessage `xml:"skipped"`
}

type caseMessage struct {
	Message string          `xml:"message,attr"`
	Type    outcome.Outcome `xml:"type,attr,omitempty"` // required of a failure and an error, and not allowed in a skip
	Text    string          `xml:",chardata"`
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

// newSuite returns the suite of a replay that has just ended.
func newSuite(recording string, seconds float64) *testSuite {
	began := time.Now().Add(-time.Duration(seconds * float64(time.Second)))
	return &testSuite{
		Name:      "reprise replay " + text.Escape(recording),
		Time:      strconv.FormatFloat(seconds, 'f', 3, 64),
		Timestamp: began.UTC().Format("2006-01-02T15:04:05"), // the schema allows no zone
		Hostname:  "localhost",
		Package:   "reprise",
	}
}

// println adds a line to the suite's output.
func (s *testSuite) println(line string) { s.output = append(s.output, text.Escape(line)) }

// addVerdict adds an error for the replay as a whole, so that a suite with no other error is not shown as passed.
func (s *testSuite) addVerdict(recording, message string, lines []string) {
	c := newCase(recording, "verdict")
	c.Error = newMessage(message, lines)
	c.Error.Type = outcome.Inconclusive
	s.Cases = append(s.Cases, c)
	s.Errors++
}

func (s *testSuite) marshal() ([]byte, error) {
	s.Tests = len(s.Cases)
	s.Output = strings.Join(s.output, "\n")
	data, err := xml.MarshalIndent(testSuites{Suite: *s}, "", "  ")
	return []byte(xml.Header + string(data) + "\n"), err
}

// ReplayError returns JUnit XML for a replay that ended without a report.
func ReplayError(recording, why string) ([]byte, error) {
	suite := newSuite(recording, 0)
	suite.addVerdict(recording, "the replay could not finish", []string{why})
	return suite.marshal()
}

// Replay returns the report as JUnit XML, with a case for each route that had a pass and for each group.
// An inconclusive group is an error, so a replay that did not pass is never shown as passed.
func Replay(r *replay.Report) ([]byte, error) {
	suite := newSuite(r.Recording.Name, r.Seconds)
	for _, route := range r.Routes {
		if route.Counts.Passed > 0 {
			name := route.Method + " " + route.Route
			suite.Cases = append(suite.Cases, newCase(r.Recording.Name, name))
			suite.println(fmt.Sprintf("%s: %d passed", name, route.Counts.Passed))
		}
	}
	for _, e := range r.Excuses() {
		suite.println("Excused: " + e.String())
	}
	for _, use := range r.Settings {
		suite.println(fmt.Sprintf("Setting: %s, %s", use, text.Count(use.Hits, "hit")))
	}
	if r.Baseline != nil {
		suite.println("Baseline: " + r.DescribeBaseline())
	}
	for _, g := range r.Groups {
		c := newCase(r.Recording.Name, g.Title()+": "+g.Summary())
		message := newMessage(fmt.Sprintf("%d %s: %s", g.Count, g.Outcome, g.Summary()), g.Example())
		switch g.Outcome {
		case outcome.Failed:
			message.Type = g.Outcome
			c.Failure = message
			suite.Failures++
		case outcome.Inconclusive:
			message.Type = g.Outcome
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
