package replay

import (
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/redact/httpredact"
)

// parseRequest reads "METHOD TARGET", header lines, and perhaps a blank line and a body.
func parseRequest(text string) httpmsg.Request {
	head, body, _ := strings.Cut(text, "\n\n")
	line, fields, _ := strings.Cut(head, "\n")
	method, target, _ := strings.Cut(line, " ")
	if strings.HasPrefix(target, "/") {
		target = "http://shop.test" + target
	}
	return httpmsg.Request{Method: method, URL: target, Message: message(fields, body)}
}

func message(fields, body string) httpmsg.Message {
	var m httpmsg.Message
	for line := range strings.Lines(fields) {
		name, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		m.Header = append(m.Header, httpmsg.Field{Name: name, Value: text})
	}
	if body != "" {
		m.Body.Data = []byte(body)
	}
	return m
}

func TestClasses(t *testing.T) {
	c, err := NewClassifier(Settings{Routes: []RouteSettings{
		{Route: "POST /mail/*", Class: "publication"},
		{Route: "GET /logout", Class: "Write"},
		{Route: "/token", Class: "write"},
	}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	const form = "\nContent-Type: application/x-www-form-urlencoded\n\n"
	for want, requests := range map[Class][]string{
		Read: {
			"GET /a", "HEAD /a", "OPTIONS /a", "GET /mail/1", "GET /a?password=", "GET /a?bypass=1",
			"GET /a\nAuthorization: Basic YTpi", "GET /a\nX-HTTP-Method-Override: head",
		},
		Write: {
			"POST /a", "PUT /a", "PATCH /a", "DELETE /a", "GET /logout", "HEAD /Logout/",
			"GET /a\nX-HTTP-Method-Override: DELETE", "GET /a\nx-http-method: put", "GET /a\nX_Method_Override: GET, POST",
			"POST /a\nX-HTTP-Method-Override: GET", "GET /a?_method=delete", "GET /a?_METHOD=PUT",
			"GET /a" + form + "%5Fmethod=PUT",
			"POST /a\n\n" + `{"has_password":true,"note":"password"}`,
		},
		Unknown: {"PURGE /a", "TRACE /a", "CONNECT a:1", "get /a", "GET /a\nX-HTTP-Method-Override: PURGE", "PURGE /token"},
		Authentication: {
			"POST /a\n\n" + `{"user":{"newPassword":"hunter2"}}`, "POST /a\n\n" + `[{"pwd":1234}]`, "GET /a?client_secret=s3",
			"POST /token" + form + "grant_type=client_credentials", "POST /a" + form + "user%5Bpassword%5D=x",
			"POST /a\n\n" + `{"\u0067rant_type":"x"}`,
		},
		Publication: {"POST /mail/1", "POST /MAIL/1/send", "GET /mail/1\nX-HTTP-Method-Override: POST"},
	} {
		for _, text := range requests {
			req := parseRequest(text)
			if got := c.Classify(&req); got != want {
				t.Errorf("%q is %s, want %s", text, got, want)
			}
			redactor, _ := redact.New(redact.Options{})
			httpredact.Request(redactor, &req)
			if got := c.Classify(&req); got != want {
				t.Errorf("%q is %s once redacted, want %s", text, got, want)
			}
		}
	}
}

func TestSettingsCannotLoosenAClass(t *testing.T) {
	for _, class := range []string{"read", "harmless"} {
		if _, err := NewClassifier(Settings{Routes: []RouteSettings{{Route: "POST /search", Class: class}}},
			nil); err == nil {
			t.Errorf("accepted effect = %q", class)
		}
	}
}
