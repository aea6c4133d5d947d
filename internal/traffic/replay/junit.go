package replay

import (
	"encoding/xml"
	"fmt"
	"strings"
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

// JUnit returns the report as JUnit XML, with a case for each route that had a pass and for each group.
// What is inconclusive is an error, so a replay that did not pass never reads as green.
func (r *Report) JUnit() ([]byte, error) {
	suite := junitSuite{junitTotals: junitTotals{Name: "reprise replay " + r.Recording.Name, Time: r.Seconds}}
	for _, route := range r.Routes {
		if route.Counts.Passed > 0 {
			suite.Cases = append(suite.Cases, junitCase{
				Class: r.Recording.Name, Name: route.Method + " " + route.Route, Output: fmt.Sprintf("%d passed", route.Counts.Passed),
			})
		}
	}
	for _, g := range r.Groups {
		c := junitCase{Class: r.Recording.Name, Name: g.Title() + ": " + g.Summary()}
		message := &junitMessage{fmt.Sprintf("%d %s: %s", g.Count, g.Outcome, g.Summary()), strings.Join(g.Example(), "\n")}
		switch g.Outcome {
		case Failed:
			c.Failure = message
			suite.Failures++
		case Inconclusive:
			c.Error = message
			suite.Errors++
		default:
			c.Skipped = message
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, c)
	}
	if r.Verdict != VerdictPassed && suite.Failures+suite.Errors == 0 {
		why := strings.TrimSpace(r.Stopped + "\n" + strings.Join(r.Hints, "\n"))
		suite.Cases = append(suite.Cases, junitCase{Class: r.Recording.Name, Name: "verdict", Error: &junitMessage{"the verdict is " + string(r.Verdict), why}})
		suite.Errors++
	}
	suite.Tests = len(suite.Cases)
	text, err := xml.MarshalIndent(junitSuites{junitTotals: suite.junitTotals, Suite: suite}, "", "  ")
	return []byte(xml.Header + string(text) + "\n"), err
}
