package compare

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/httpmsg"
)

func TestNames(t *testing.T) {
	for name, want := range map[string]bool{
		"id": true, "ID": true, "_id": true, "order_id": true, "orderId": true, "orderID": true, "x-order-id": true, "item_ids": true, "uuid": true,
		"paid": false, "valid": false, "bid": false, "PAID": false, "identity": false, "id_count": false, "": false,
	} {
		if idLike(name) != want {
			t.Errorf("%q: id-like is not %v", name, want)
		}
	}
	for name, want := range map[string]bool{"total": true, "unitPrice": true, "amount_usd": true, "fees": true, "price_id": false, "account": false} {
		if amountLike(name) != want {
			t.Errorf("%q: amount-like is not %v", name, want)
		}
	}
	for one, many := range map[string]string{"order": "Orders", "category": "categories", "address": "addresses", "box": "boxes", "invoice": "sales_invoices"} {
		if stem(one) != stem(many) || stem(stem(one)) != stem(one) {
			t.Errorf("%s is %s, and %s is %s", one, stem(one), many, stem(many))
		}
	}
}

func TestAnIDInUseIsNeverForgotten(t *testing.T) {
	ids := newTable()
	ids.add("old_account", "new_account", "account")
	ids.add("old_unused", "new_unused", "account")
	for i := range 3 * RememberedIDs {
		ids.add(fmt.Sprint("old_", i), fmt.Sprint("new_", i), "order")
		if i%(RememberedIDs/2) == 0 && ids.find(recordedSide, site{}, "old_account", nil) == nil {
			t.Fatalf("forgotten after %d others", i)
		}
	}
	if ids.find(liveSide, site{}, "new_account", nil) == nil || ids.find(recordedSide, site{}, "old_unused", nil) != nil || !ids.byRecorded.forgot {
		t.Error("the wrong ids were kept")
	}
}

// A walk that changes nothing leaves every byte, and one that changes an id can be undone.
func FuzzWalk(f *testing.F) {
	for _, mediaType := range []string{"", "application/x-www-form-urlencoded", "multipart/form-data", eventStream} {
		f.Add("/a/old_1/?x=old_1&y=%zz", "</old_1?a=old_1>; rel=next", mediaType, `{"old_1":["old_1",1e3,"\/x\/old_1"]} [`)
		f.Add("/?", "//?=&", mediaType, "a=old_1&b=/old_1; name=\"a\"\r\n\r\nold_1\r\n--\ndata: [\"old_1\"]\n")
	}
	f.Fuzz(func(t *testing.T, target, link, mediaType, body string) {
		original := httpmsg.Request{Method: "POST", URL: "http://shop.test/" + target, Message: httpmsg.Message{
			Header: httpmsg.Header{{Name: "Link", Value: link}, {Name: "Content-Type", Value: mediaType}}, Body: httpmsg.Body{Data: []byte(body)},
		}}
		swap := func(req httpmsg.Request, from, to string) httpmsg.Request {
			newWalker(&req, httpmsg.Limits{}, func(s site, text string) string {
				_ = s.kind()
				if text == from {
					return to
				}
				return text
			}).request(&req)
			return req
		}
		if got := swap(original, "old_1", "old_1"); !reflect.DeepEqual(got, original) {
			t.Fatalf("became %+v", got)
		}
		// A changed value is escaped afresh, so only one with nothing to escape comes back byte for byte.
		if all := target + link + body; !strings.Contains(all, "new_2") && !strings.ContainsAny(all, `%\=`) && !strings.ContainsFunc(all, func(r rune) bool { return r > '~' }) {
			if got := swap(swap(original, "old_1", "new_2"), "new_2", "old_1"); !reflect.DeepEqual(got, original) {
				t.Fatalf("came back as %+v", got)
			}
		}
	})
}
