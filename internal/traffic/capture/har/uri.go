package har

import (
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
)

// noURL stands for the URL of a request that was not seen, since HAR requires one.
const noURL = "about:blank"

var (
	absoluteURL = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)(.*)$`)
	portSuffix  = regexp.MustCompile(`:[0-9]*$`)
)

// uriOf returns a request's URL as RFC 3986 allows it. Clients send characters that it does not, such as | and [.
func uriOf(req *httpmsg.Request) string {
	if req.URL == "" {
		return noURL
	}
	parts := absoluteURL.FindStringSubmatch(req.URL)
	if parts == nil && req.Method == http.MethodConnect {
		return "http://" + escapeAuthority(req.URL)
	}
	if parts == nil {
		return noURL
	}
	rest, fragment, hasFragment := strings.Cut(parts[3], "#")
	uri := parts[1] + "://" + escapeAuthority(parts[2]) + escape(rest, ":@/?")
	if hasFragment {
		uri += "#" + escape(fragment, ":@/?")
	}
	return uri
}

func escapeAuthority(authority string) string {
	user := ""
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		user = escape(authority[:at], ":") + "@"
		authority = authority[at+1:]
	}
	port := portSuffix.FindString(authority)
	host := strings.TrimSuffix(authority, port)
	ip, err := netip.ParseAddrPort(host + ":0")
	if (err != nil || ip.Addr().Zone() != "") && strings.Contains(escape(host, ""), "%") {
		host = "invalid" // most parsers refuse escapes in a host
	}
	return user + host + port
}

// escape percent-encodes all but the characters that every part of a URI may have, those in allowed, and the escapes
// that are already there.
func escape(s, allowed string) string {
	const hex = "0123456789ABCDEFabcdef"
	const anywhere = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~!$&'()*+,;="
	in := func(set string, i int) bool { return i < len(s) && strings.IndexByte(set, s[i]) >= 0 }
	var out []byte
	for i := range len(s) {
		if in(anywhere, i) || in(allowed, i) || s[i] == '%' && in(hex, i+1) && in(hex, i+2) {
			out = append(out, s[i])
		} else {
			out = fmt.Appendf(out, "%%%02X", s[i])
		}
	}
	return string(out)
}
