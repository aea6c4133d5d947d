package answer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
)

func TestMock(t *testing.T) {
	own := func(request, response string) entry {
		return entry{op: operation(recording.In, 0, 0, exchange(request, response))}
	}
	rec := record(t,
		own("GET shop.test/left", "429"),
		own("GET shop.test/left", "200 7"),
		own(`POST shop.test/orders {"at":1,"sku":"a"}`, "201 made"),
		own("GET shop.test/half", "200").withState(recording.Incomplete),
		call(0, "GET pay.test/left", "200 funds"),
		call(0, "GET pay.test/rates", "200 rates"),
		call(0, "GET hidden.test/hidden", "200"),
	)
	var logged string
	mock, _, err := NewMock(t.Context(), rec, MockOptions{
		Settings: settings("/orders", false, compare.Paths{Ignore: []string{"body.at"}}),
		Redactor: must(catalog.NewRedactor(rec.Redaction)),
		Include:  func(op *recording.Operation) bool { return op.Destination != "http://hidden.test" },
		Log:      func(call Name, status int, why string) { logged = fmt.Sprintf("#%d %d %s", call.Seq, status, why) },
	})
	if err != nil || mock.Len() != 5 {
		t.Fatal(mock.Len(), err)
	}
	for _, c := range []struct{ request, reply, log string }{
		{"GET mock.test/left", "429", "#1 429"},
		{"GET mock.test/left", "200 7", "#2 200"},
		{"GET mock.test/left", "200 7", "#2 200"},
		{"GET pay.test/left", "200 funds", "#5 200"},
		{"GET mock.test/rates", "200 rates", "#6 200"},
		{`POST mock.test/orders {"sku":"a","at":2}`, "201 made", "#3 201"},
		{
			`POST mock.test/orders {"sku":"b","at":2}`, "refused",
			"#3 POST http://shop.test/orders, which differs in body.sku",
		},
		{`POST pay.test/orders {"sku":"a","at":2}`, "refused", "matches none"},
		{"GET mock.test/half", "refused", "matches none"},
		{"GET hidden.test/hidden", "refused", "matches none"},
	} {
		got := formatReply(mock.Answer(exchange(c.request, "")))
		if got != c.reply || !strings.Contains(logged, c.log) {
			t.Errorf("%s got %q and logged %q, want %q and %q", c.request, got, logged, c.reply, c.log)
		}
	}
}
