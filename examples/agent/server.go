package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

const apiKey = "sk-example-7f3a9c1e5b"

// startServer stands in for the outside world: a scripted model that streams, and a shop.
func startServer() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /chat", chat)
	mux.HandleFunc("GET /orders/A-1042", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, order{Item: "teapot", Goods: 4200, Shipping: 490})
	})
	mux.HandleFunc("POST /refunds", func(w http.ResponseWriter, r *http.Request) {
		var asked refund
		if readJSON(w, r, &asked) {
			writeJSON(w, asked)
		}
	})
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+apiKey {
			http.Error(w, "bad key", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
}

func chat(w http.ResponseWriter, r *http.Request) {
	var asked struct{ Messages []message }
	if !readJSON(w, r, &asked) {
		return
	}
	var reply message
	switch history := asked.Messages; len(history) {
	case 0, 1:
		reply = message{Content: "Let me find that order. ", Call: &toolCall{"find_order", "A-1042"}}
	case 3:
		reply = message{Content: "I can refund it. ", Call: &toolCall{"refund", "A-1042"}}
	default:
		var paid refund
		if err := json.Unmarshal([]byte(history[len(history)-1].Content), &paid); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply.Content = fmt.Sprintf("%d.%02d is on its way back to you.", paid.Cents/100, paid.Cents%100)
	}

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(data []byte) {
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush() // It fails only if the client has gone.
	}
	for word := range strings.SplitAfterSeq(reply.Content, " ") {
		data, _ := json.Marshal(map[string]string{"content": word})
		send(data)
	}
	if reply.Call != nil {
		data, _ := json.Marshal(map[string]*toolCall{"tool_call": reply.Call})
		send(data)
	}
	send([]byte("[DONE]"))
}

func readJSON(w http.ResponseWriter, r *http.Request, into any) bool {
	err := json.NewDecoder(r.Body).Decode(into)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // It fails only if the client has gone.
}
