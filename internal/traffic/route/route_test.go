package route

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPatterns(t *testing.T) {
	const origin = "https://Pay.example.com"
	for _, c := range []struct {
		pattern, request string
		matches, reaches bool
	}{
		{"/orders", "POST /orders", true, true},
		{"post /orders", "GET /orders", false, false},
		{"GET /orders/{id}", "GET /orders/7", true, true},
		{"GET /orders/{id}", "GET /orders", false, false},
		{"GET /orders/*", "GET /orders/7/items", false, true},
		{"/orders/**", "GET /orders/7/items", true, true},
		{"/orders/**", "GET /orders", true, true},
		{"/orders/**", "GET /orders-old", false, false},
		{"/", "GET /", true, true},
		{"/", "GET /a", false, false},
		{"/café", "GET /caf%C3%A9", true, true},
		{"pay.example.com/send", "POST /send", true, true},
		{"https://pay.example.com:443/send", "POST /send", true, true},
		{"pay.example.com:8443/send", "POST /send", false, false},
		{"pay.example/send", "POST /send", false, false},
		{"*/send", "POST /send", true, true},
		{"GET /send", "HEAD /send", false, true},
		{"/mail/send", "POST /mail/send/", false, true},
		{"/mail/send", "POST //mail//SEND", false, true},
		{"/mail/send", "POST /mail%2Fsend", false, true},
		{"/mail/send", "POST /x/../mail/./send;v=1", false, true},
		{"/mail/send", "POST /mail/send.json", false, true},
		{"/mail/send", "POST /mail/sender", false, false},
	} {
		p, err := Parse(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		method, path, _ := strings.Cut(c.request, " ")
		target := Target{Method: method, Origin: origin, Path: path}
		matches := p.Matches(target)
		reaches := p.MayReach(target)
		if matches != c.matches || reaches != c.reaches {
			t.Errorf("%q on %q: matches %v, may reach %v", c.pattern, c.request, matches, reaches)
		}
	}
	for _, bad := range []string{"", "orders", "GET", "GET /a /b", "/a?b=1", "/a*", "/**/a", "*.example.com/a"} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("parsed %q", bad)
		}
	}
}

func TestNames(t *testing.T) {
	var n Namer
	want := map[string]string{
		"/":                                  "/",
		"/v2/oauth2/sha256":                  "/v2/oauth2/sha256",
		"/orders/17/items/":                  "/orders/{id}/items/",
		"/orders/ord_8f3a1c":                 "/orders/{id}",
		"/orders/ord_hcabkjprhhfrgeztbnzw":   "/orders/{id}",
		"/orders/by_delivery_postal_address": "/orders/by_delivery_postal_address",
		"/orders/search":                     "/orders/search",
		"/users/ann@example.com":             "/users/{id}",
	}
	for i := range 200 {
		want[fmt.Sprintf("/products/%c%c/reviews", 'a'+i%26, 'a'+i/26)] = "/products/{id}/reviews"
	}
	for path := range want {
		n.Learn(path)
	}
	n.Finish()
	for path, name := range want {
		if got := n.Name(path); got != name {
			t.Errorf("%s is named %s, want %s", path, got, name)
		}
	}
}

func TestANameReadsBackAsAPatternForItsPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		paths := rapid.SliceOfN(rapid.StringMatching(`(/[a-c1*{}%]{0,4}){1,20}`), 1, 300).Draw(t, "paths")
		var n Namer
		for _, path := range paths {
			n.Learn(path)
		}
		n.Finish()
		for _, path := range paths {
			if p, err := Parse(n.Name(path)); err != nil || !p.Matches(Target{Method: "GET", Path: path}) {
				t.Fatalf("%s is named %s: %v", path, n.Name(path), err)
			}
		}
	})
}
