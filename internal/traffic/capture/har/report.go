package har

import (
	"fmt"

	"github.com/reprise/reprise/internal/text"
)

// Report says what a file that has been read lacks, and what was left out of it.
type Report struct {
	Warnings []string // each with a hint
	// SetAside counts the entries that no server answered, by the reason. They were not emitted.
	SetAside map[string]int
	// Sanitized is true if the browser removed cookies and Authorization from the file, or may have.
	Sanitized bool
}

func (c *converter) report() Report {
	r := Report{SetAside: c.setAside, Sanitized: c.credentials.stripped()}
	warn := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	if c.missingBodies > 0 {
		warn("the file lacks the bodies of %d of its messages, so a replay cannot compare them\n"+
			"hint: save the HAR with content, and with the browser's cache turned off", c.missingBodies)
	}
	if n := c.setAside[fromCache] + c.setAside[fromWorker]; n > 0 {
		warn("the browser answered %s from its cache or a service worker, so a replay does not check them\n"+
			"hint: turn off the cache and bypass service workers in the developer tools, and save the HAR again",
			text.Count(n, "request"))
	}
	const effect = "a replay is not signed in, and cannot compare cookies\n" +
		`hint: allow HAR with sensitive data in the developer tools' settings, and choose "Export HAR (with ` +
		`sensitive data)"; reprise redacts credentials as it imports`
	switch {
	case r.Sanitized && c.credentials.shorter > 0:
		warn("Chrome stripped the credentials from %s, so "+effect, text.Count(c.credentials.shorter, "request"))
	case r.Sanitized:
		warn("the file has no cookies and no Authorization, which Chrome strips by default; if it did, " + effect)
	}
	return r
}
