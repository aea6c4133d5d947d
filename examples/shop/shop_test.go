package main

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/test/testserver"
)

func TestBothStoresServeACustomer(t *testing.T) {
	server := testserver.UsePostgres(t)
	for dropWrite, stock := range map[bool]string{false: `{"quantity":98}`, true: `{"quantity":100}`} {
		memory, err := newMemoryStore("sesame", dropWrite)
		if err != nil {
			t.Fatal(err)
		}
		postgres, err := openPostgres(t.Context(), server.NewDatabase(t), "sesame", dropWrite)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(postgres.pool.Close)
		checkCustomer(t, memory, stock)
		checkCustomer(t, postgres, stock)
	}
}

func checkCustomer(t *testing.T, s store, stock string) {
	server := httptest.NewServer((&shop{store: s, currency: "EUR"}).routes())
	defer server.Close()
	client := server.Client()
	client.Jar, _ = cookiejar.New(nil)
	for _, step := range []struct{ method, path, body, want string }{
		{"GET", "/orders", "", "sign in first"},
		{"POST", "/login", `{"user":"alice","password":"barley"}`, "wrong user or password"},
		{"POST", "/login", `{"user":"eve","password":""}`, "wrong user or password"},
		{"POST", "/login", `{"user":"alice","password":"sesame"}`, `"token"`},
		{"POST", "/orders", `{"sku":"cup","quantity":2}`, `"total":2995`},
		{"GET", "/orders", "", `"user":"alice","sku":"cup"`},
		{"GET", "/products/cup/stock", "", stock},
		{"POST", "/login", `{"user":"bob","password":"sesame"}`, `"token"`},
		{"GET", "/orders", "", "[]"},
	} {
		request, _ := http.NewRequest(step.method, server.URL+step.path, strings.NewReader(step.body))
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if !strings.Contains(string(body), step.want) {
			t.Errorf("%T: %s %s %s gave %s, want %s", s, step.method, step.path, step.body, body, step.want)
		}
	}
}
