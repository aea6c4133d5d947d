package replay

import (
	"slices"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/httpmsg"
)

// cookieNames holds the live names of the cookies that a service names anew in each run, as Jupyter does after its port.
// It is safe for concurrent use. The zero value is empty.
type cookieNames struct {
	live sync.Map // of string, by the recorded name
}

// learn takes the headers of two responses that have been accepted as equal.
func (c *cookieNames) learn(recorded, live httpmsg.Header) {
	if !recorded.Has("Set-Cookie") {
		return
	}
	was, now := namesSet(recorded), namesSet(live)
	onlyRecorded := slices.DeleteFunc(slices.Clone(was), func(name string) bool { return slices.Contains(now, name) })
	onlyLive := slices.DeleteFunc(now, func(name string) bool { return slices.Contains(was, name) })
	if len(onlyRecorded) != len(onlyLive) {
		return
	}
	for i := range onlyRecorded {
		c.live.Store(strings.Clone(onlyRecorded[i]), strings.Clone(onlyLive[i]))
	}
}

func namesSet(h httpmsg.Header) (names []string) {
	for _, line := range h.Values("Set-Cookie") {
		name, _, _ := strings.Cut(line, "=")
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// rename returns the value of a Cookie header with the live names.
func (c *cookieNames) rename(header string) string {
	cookies := strings.Split(header, "; ")
	for i, cookie := range cookies {
		name, text, _ := strings.Cut(cookie, "=")
		if live, ok := c.live.Load(name); ok {
			cookies[i] = live.(string) + "=" + text
		}
	}
	return strings.Join(cookies, "; ")
}
