package host

import (
	"net/url"
	"testing"
)

func TestURLScopes(t *testing.T) {
	for scope, urls := range map[string]map[string]bool{
		"https://api.test/v1/": {
			"https://api.test/v1": true, "https://API.test:8443/v1/x?y=..": true,
			"http://api.test/v1": false, "https://api.test/v10": false, "https://api.test.evil.test/v1": false,
			"https://api.test/":            false,
			"https://api.test/v1/../admin": false, "https://api.test/v1/%2e%2e/admin": false,
			"https://api.test/v1/x%2f..%2f..": false,
			"https://api.test/v1/..;/admin":   false, "https://api.test/v1%2fx": false,
			"https://evil.test/https://api.test/v1": false,
		},
		"https://api.test:443": {"https://api.test/x": true, "https://api.test:444/x": false},
		"api.test":             {"http://api.test:81/x": true, "https://api.test": true, "https://a.api.test": false},
		"[::1]:80":             {"http://[::1]/": true, "https://[::1]/": false},
	} {
		for text, want := range urls {
			if u, err := url.Parse(text); err != nil || inScope(scope, u) != want {
				t.Errorf("%s in %s: want %t (%v)", text, scope, want, err)
			}
		}
	}
}
