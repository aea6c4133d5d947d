package replay

import (
	"testing"

	"github.com/reprise/reprise/internal/recording"
)

func TestAPasswordFieldOfAnyNameIsAnAuthentication(t *testing.T) {
	recordings := record(t, recording.Header{},
		in("GET /wiki", "200\nContent-Type: text/html\n\n<form method=post><input name=w><input name=k type=password>"),
		in("GET /wiki?k=2", "200"),
		in("POST /wiki\nContent-Type: application/x-www-form-urlencoded\n\nw=ann&k=open", "200"))
	server := serve(t, always("200"))
	replay(t, recordings, server.open())
	server.wantLines(t, "GET /wiki", "GET /wiki?k=2")
}

func TestASafeMethodIsNotSentAndIsNoWrite(t *testing.T) {
	c, err := NewClassifier(Settings{Routes: []RouteSettings{{Route: "/lock", Class: "write"}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, writes := range map[string]bool{
		"PROPFIND /a": false, "REPORT /a": false, "SEARCH /a": false, "QUERY /a": false, "TRACE /a": false,
		"PROPPATCH /a": true, "propfind /a": true, "REPORT /lock": true, "QUERY /a?_method=PUT": true,
		"POST /a\nX-HTTP-Method-Override: PROPFIND": true,
	} {
		d := c.Decide(in(text, "200"), Allowed{Read: true, Write: true, SignIn: true})
		if d.Class != Unknown || d.Sends() || d.Writes != writes {
			t.Errorf("%q: %+v", text, d)
		}
	}
}
