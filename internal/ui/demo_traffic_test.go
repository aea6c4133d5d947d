package ui

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
)

// These are in the recording's values, and nowhere else.
const inQuery, inHeader, inBody = "quantity=4", "kiosk-7", "Ada Okafor"

func exchange(
	direction recording.Direction,
	method, origin, target, sent string,
	status int,
	answer string,
) *recording.Operation {
	message := func(body string, more ...httpmsg.Field) httpmsg.Message {
		if body != "" {
			more = append(more, httpmsg.Field{
				Name:  "Content-Type",
				Value: "application/json",
			}, httpmsg.Field{Name: "Content-Length", Value: fmt.Sprint(len(body))})
		}
		return httpmsg.Message{Header: more, Body: httpmsg.Body{Data: []byte(body)}}
	}
	return &recording.Operation{Direction: direction, Destination: origin, State: recording.Complete, Start: time.Now(),
		Exchange: &http1.Exchange{
			Request: httpmsg.Request{
				Method: method,
				URL:    origin + target,
				Message: message(sent, httpmsg.Field{Name: "X-Client", Value: inHeader}, httpmsg.Field{
					Name:  "Authorization",
					Value: "Bearer 0123456789abcdef",
				}),
			},
			Response: &httpmsg.Response{Status: status, Message: message(answer)},
		}}
}

// writeCheckout records traffic like the example shop's. Its third operation is an order that made the first two.
func writeCheckout(dir files, now time.Time, requests int) {
	const shop, payments, ms = "http://127.0.0.1:8080", "https://pay.example.com", time.Millisecond
	w := must(catalog.New(dir.path(".reprise"), nil).Create(catalog.Options{
		Name:   "checkout",
		Header: recording.Header{Source: recording.Relay},
	}))
	random := rand.New(rand.NewPCG(3, 4))
	add := func(op *recording.Operation, after, took time.Duration) {
		op.Start = now.Add(after)
		op.Duration = took
		w.Add(op)
	}
	for n := range requests {
		now = now.Add(time.Duration(80+random.IntN(900)) * ms)
		took := time.Duration(400+random.IntN(4000)) * time.Microsecond
		order := fmt.Sprintf(`{"id":%d,"name":%q,"sku":"cup","total":1745}`, 5000+n, inBody)
		switch {
		case n%6 == 0:
			add(exchange(recording.Out, "GET", payments, "/v1/limits", "", 200, `{"most":50000}`), 2*ms, 14*ms)
			add(exchange(recording.Out, "POST", payments, "/v1/charges", `{"amount":1745}`, 201, `{"paid":true}`),
				18*ms, 43*ms)
			add(exchange(recording.In, "POST", shop, "/orders?"+inQuery, `{"sku":"cup","quantity":1}`, 201, order), 0,
				66*ms)
		case n%37 == 5:
			op := exchange(recording.In, "GET", shop, "/catalog", "", 0, "")
			op.State = recording.Incomplete
			op.Reason = "the client hung up before the response"
			http1.Of(op).Response = nil
			add(op, 0, took)
		case n%23 == 1:
			add(exchange(recording.In, "GET", shop, "/orders/9", "", 404, `{"error":"no such order"}`), 0, took)
		case n%3 == 1:
			add(exchange(recording.In, "GET", shop, fmt.Sprint("/orders/", 5000+n/6*6), "", 200, order), 0, took)
		default:
			add(exchange(recording.In, "GET", shop, "/quote?sku=cup&"+inQuery, "", 200, `{"shipping":0,"total":5000}`),
				0, took)
		}
	}
	must(w.Finish(catalog.Ending{}))
}
