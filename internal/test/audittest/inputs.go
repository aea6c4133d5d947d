package audittest

import (
	"fmt"
	"io"

	"github.com/reprise/reprise"
)

// IgnoreAnswers is an emit function for [Site.RunAll] that does nothing.
func IgnoreAnswers([]reprise.Answer) error { return nil }

// Counter gives the inputs {"n":1}, {"n":2} and so on. Every thousandth is not JSON.
type Counter struct {
	Last    int64
	IsReady bool
	Before  func(n int64) // if set, is called before each input is given

	n int64
}

// Ready implements [reprise.Inputs].
func (c *Counter) Ready() bool { return c.IsReady }

// Next implements [reprise.Inputs].
func (c *Counter) Next() ([]byte, int64, error) {
	if c.n == c.Last {
		return nil, 0, io.EOF
	}
	c.n++
	if c.Before != nil {
		c.Before(c.n)
	}
	if c.n%1000 == 0 {
		return []byte("{"), c.n, nil
	}
	return fmt.Appendf(nil, `{"n":%d}`, c.n), c.n, nil
}

// InputList is a batch's inputs, held in memory.
type InputList struct {
	Inputs []string
	line   int64
}

// Ready implements [reprise.Inputs].
func (l *InputList) Ready() bool { return true }

// Next implements [reprise.Inputs].
func (l *InputList) Next() ([]byte, int64, error) {
	l.line++
	if int(l.line) > len(l.Inputs) {
		return nil, 0, io.EOF
	}
	return []byte(l.Inputs[l.line-1]), l.line, nil
}
