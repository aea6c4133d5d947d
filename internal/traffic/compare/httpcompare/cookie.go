package httpcompare

import (
	"strings"

	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/value"
)

var cookiePath = headerPath.Key("set-cookie")

// compareCookies compares the values of Set-Cookie by name, so that header.set-cookie.sid.secure is a path. Cookies
// that are ignored are still bound, since later requests present them.
func (c *Comparer) compareCookies(want, got []string) {
	if len(want)+len(got) == 0 || c.opts.NoCookies {
		return
	}
	if c.opts.Scope.Matches(compare.Ignore, headerPath) {
		c.Bind(cookiePath, proto.Cookie, cookiesValue(want), cookiesValue(got))
		return
	}
	c.Compare(cookiePath, proto.Cookie, "", cookiesValue(want), cookiesValue(got))
}

// cookiesValue returns a record with a member for each cookie: its value, and its attributes in lower case. It does not
// use net/http, which drops a cookie or an attribute that it thinks invalid, and a browser may not.
func cookiesValue(lines []string) value.Value {
	var cookies http1.Groups
	for _, line := range lines {
		pair, attributes, _ := strings.Cut(line, ";")
		name, text, named := strings.Cut(pair, "=")
		if !named {
			name, text = "", pair
		}
		text = strings.TrimSpace(text)
		if text == `""` {
			text = ""
		}
		var cookie http1.Groups
		cookie.Add("value", http1.FieldText(text))
		for attribute := range strings.SplitSeq(attributes, ";") {
			key, text, hasValue := strings.Cut(attribute, "=")
			key = strings.ToLower(strings.TrimSpace(key))
			text = strings.TrimSpace(text)
			switch {
			case key == "":
			case !hasValue:
				cookie.Add(key, value.Bool(true))
			case key == "samesite" || key == "domain" || key == "priority":
				cookie.Add(key, http1.FieldText(strings.ToLower(text)))
			default:
				cookie.Add(key, http1.FieldText(text))
			}
		}
		cookies.Add(strings.TrimSpace(name), cookie.Value())
	}
	return cookies.Value()
}
