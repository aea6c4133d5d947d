package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// payments is the shop's client of its payment provider.
type payments struct {
	url, key string
	client   *http.Client
}

func newPayments(providerURL, key string) *payments {
	return &payments{
		strings.TrimSuffix(providerURL, "/"),
		key,
		&http.Client{Timeout: 30 * time.Second},
	}
}

type account struct {
	Currency string `json:"currency"`
}

type charge struct {
	ID       string `json:"id,omitempty"`
	Amount   int    `json:"amount"`
	Currency string `json:"currency"`
	Customer string `json:"customer"`
}

func (p *payments) currency() (string, error) {
	a, err := call[account](p, http.MethodGet, "/v1/account", nil)
	return a.Currency, err
}

func (p *payments) charge(o order) (id string, err error) {
	body, err := json.Marshal(charge{Amount: o.Total, Currency: o.Currency, Customer: o.User})
	if err != nil {
		return "", err
	}
	c, err := call[charge](p, http.MethodPost, "/v1/charges", bytes.NewReader(body))
	return c.ID, err
}

func call[T any](p *payments, method, path string, body io.Reader) (result T, err error) {
	req, err := http.NewRequest(method, p.url+path, body)
	if err != nil {
		return result, err
	}
	req.Header.Set("Authorization", "Bearer "+p.key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := p.client.Do(req)
	if err != nil {
		return result, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return result, fmt.Errorf("%s %s: %s", method, path, resp.Status)
	}
	return result, json.NewDecoder(resp.Body).Decode(&result)
}
