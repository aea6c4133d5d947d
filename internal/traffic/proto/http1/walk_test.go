package http1

import (
	"reflect"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// replaceValue returns x with to in place of each value of its request that is from.
func replaceValue(x *Exchange, from, to string) *Exchange {
	return x.WalkRequest(proto.Visitor{Visit: func(_ proto.Site, text string) string {
		if text == from {
			return to
		}
		return text
	}}).(*Exchange)
}

// A walk that changes nothing returns the same exchange, and one that changes an id can be undone.
func FuzzWalk(f *testing.F) {
	mediaTypes := []string{"", "application/x-www-form-urlencoded", "multipart/form-data", "text/event-stream"}
	for _, mediaType := range mediaTypes {
		f.Add("/a/old_1/?x=old_1&y=%zz", "</old_1?a=old_1>; rel=next", mediaType, `{"old_1":["old_1",1e3,"\/x\/old_1"]} [`)
		f.Add("/?", "//?=&", mediaType, "a=old_1&b=/old_1; name=\"a\"\r\n\r\nold_1\r\n--\ndata: [\"old_1\"]\n")
	}
	f.Fuzz(func(t *testing.T, target, link, mediaType, body string) {
		original := &Exchange{Request: httpmsg.Request{Method: "POST", URL: "http://shop.test/" + target}}
		original.Request.Header = httpmsg.Header{{Name: "Link", Value: link}, {Name: "Content-Type", Value: mediaType}}
		original.Request.Body.Data = []byte(body)
		if got := replaceValue(original, "old_1", "old_1"); got != original {
			t.Fatalf("became %+v", got)
		}
		// A changed value is escaped again, so only one with nothing to escape comes back byte for byte.
		all := target + link + body
		nonASCII := strings.ContainsFunc(all, func(r rune) bool { return r > '~' })
		if nonASCII || strings.Contains(all, "new_2") || strings.ContainsAny(all, `%\=`) {
			return
		}
		got := replaceValue(replaceValue(original, "old_1", "new_2"), "new_2", "old_1")
		if !reflect.DeepEqual(got, original) {
			t.Fatalf("came back as %+v", got)
		}
	})
}
