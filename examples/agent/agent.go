package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// An Agent handles a customer's request by asking a model what to do and running the
// tools that it names. It knows nothing of tapes: all it takes is an http.Client.
type Agent struct {
	Client  *http.Client
	BaseURL string
	APIKey  string
	Output  io.Writer // gets the model's words as they arrive

	// KeepShipping is the change under test: refunds no longer include shipping.
	KeepShipping bool
}

type message struct {
	Role    string    `json:"role"` // user, assistant or tool
	Content string    `json:"content,omitzero"`
	Call    *toolCall `json:"tool_call,omitzero"`
}

type toolCall struct {
	Name  string `json:"name"`
	Order string `json:"order"`
}

type order struct {
	Item     string `json:"item"`
	Goods    int    `json:"goods_cents"`
	Shipping int    `json:"shipping_cents"`
}

type refund struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

const maxTurns = 8

// Handle returns the model's final answer to request.
func (a *Agent) Handle(ctx context.Context, request string) (string, error) {
	history := []message{{Role: "user", Content: request}}
	orders := map[string]order{}
	for range maxTurns {
		reply, err := a.ask(ctx, history)
		if err != nil || reply.Call == nil {
			return reply.Content, err
		}
		result, err := a.run(ctx, *reply.Call, orders)
		if err != nil {
			return "", fmt.Errorf("tool %s: %w", reply.Call.Name, err)
		}
		history = append(history, reply, message{Role: "tool", Content: string(result)})
	}
	return "", errors.New("the model did not finish")
}

// ask reads the model's reply, which comes as server-sent events.
func (a *Agent) ask(ctx context.Context, history []message) (message, error) {
	reply := message{Role: "assistant"}
	body, err := a.send(ctx, http.MethodPost, "/chat", map[string]any{"messages": history, "stream": true})
	if err != nil {
		return reply, err
	}
	defer body.Close()
	events := bufio.NewScanner(body)
	for events.Scan() {
		data, ok := strings.CutPrefix(events.Text(), "data: ")
		if !ok {
			continue
		}
		if data == "[DONE]" {
			return reply, nil
		}
		var delta message
		if err := json.Unmarshal([]byte(data), &delta); err != nil {
			return reply, err
		}
		fmt.Fprint(a.Output, delta.Content)
		reply.Content += delta.Content
		if delta.Call != nil {
			reply.Call = delta.Call
		}
	}
	return reply, errors.Join(io.ErrUnexpectedEOF, events.Err())
}

// run carries out a tool. orders holds those that have been looked up.
func (a *Agent) run(ctx context.Context, call toolCall, orders map[string]order) ([]byte, error) {
	found, known := orders[call.Order]
	switch {
	case call.Name == "find_order":
		result, err := a.fetch(ctx, http.MethodGet, "/orders/"+url.PathEscape(call.Order), nil)
		if err == nil {
			err = json.Unmarshal(result, &found)
			orders[call.Order] = found
		}
		return result, err
	case call.Name == "refund" && known:
		cents := found.Goods + found.Shipping
		if a.KeepShipping {
			cents = found.Goods
		}
		return a.fetch(ctx, http.MethodPost, "/refunds", refund{call.Order, cents})
	}
	return nil, errors.New("no such tool, or the order has not been looked up")
}

func (a *Agent) fetch(ctx context.Context, method, path string, payload any) ([]byte, error) {
	body, err := a.send(ctx, method, path, payload)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (a *Agent) send(ctx context.Context, method, path string, payload any) (io.ReadCloser, error) {
	var body bytes.Buffer
	if payload != nil {
		if err := json.NewEncoder(&body).Encode(payload); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, a.BaseURL+path, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+a.APIKey)
	resp, err := a.Client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s %s: %s", method, path, resp.Status), resp.Body.Close())
	}
	return resp.Body, nil
}
