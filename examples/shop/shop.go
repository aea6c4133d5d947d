package main

import (
	"crypto/rand"
	"encoding/json"
	"log"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Amounts are in cents.
const (
	shippingFee      = 495
	freeShippingFrom = 5000
	maxQuantity      = 99
)

type product struct {
	SKU   string `json:"sku"`
	Name  string `json:"name"`
	Price int    `json:"price"`
}

var products = []product{
	{"teapot", "Cast-iron teapot", 3900},
	{"cup", "Porcelain cup", 1250},
	{"sencha", "Sencha, 100 g", 890},
}

type order struct {
	ID        string    `json:"id"`
	User      string    `json:"user"`
	SKU       string    `json:"sku"`
	Quantity  int       `json:"quantity"`
	Total     int       `json:"total"`
	Currency  string    `json:"currency"`
	Status    string    `json:"status"`
	ChargeID  string    `json:"charge_id,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

type shop struct {
	store    store
	currency string
	payments *payments // nil if there is no provider
}

func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, products) })
	mux.HandleFunc("GET /products/{sku}", s.getProduct)
	mux.HandleFunc("GET /products/{sku}/stock", s.getStock)
	mux.HandleFunc("GET /quote", s.getQuote)
	mux.HandleFunc("POST /login", s.login)
	mux.HandleFunc("POST /orders", s.placeOrder)
	mux.HandleFunc("GET /orders", s.listOrders)
	mux.HandleFunc("GET /orders/{id}", s.getOrder)
	return mux
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if err := json.NewEncoder(w).Encode(body); err != nil {
		log.Print(err)
	}
}

func refuse(w http.ResponseWriter, status int, why string) {
	reply(w, status, map[string]string{"error": why})
}

func fail(w http.ResponseWriter, err error) {
	log.Print(err)
	refuse(w, http.StatusInternalServerError, "the database failed")
}

func newID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:20]) }

func findProduct(sku string) (product, bool) {
	i := slices.IndexFunc(products, func(p product) bool { return p.SKU == sku })
	if i < 0 {
		return product{}, false
	}
	return products[i], true
}

func (s *shop) getProduct(w http.ResponseWriter, r *http.Request) {
	p, ok := findProduct(r.PathValue("sku"))
	if !ok {
		refuse(w, http.StatusNotFound, "no such product")
		return
	}
	reply(w, http.StatusOK, p)
}

func (s *shop) getStock(w http.ResponseWriter, r *http.Request) {
	p, ok := findProduct(r.PathValue("sku"))
	if !ok {
		refuse(w, http.StatusNotFound, "no such SKU")
		return
	}
	quantity, err := s.store.stock(r.Context(), p.SKU)
	if err != nil {
		fail(w, err)
		return
	}
	reply(w, http.StatusOK, map[string]int{"quantity": quantity})
}

type quote struct {
	Subtotal int `json:"subtotal"`
	Shipping int `json:"shipping"`
	Total    int `json:"total"`
}

func priceOf(sku string, quantity int) (quote, bool) {
	p, ok := findProduct(sku)
	q := quote{Subtotal: p.Price * quantity}
	if q.Subtotal < freeShippingFrom {
		q.Shipping = shippingFee
	}
	q.Total = q.Subtotal + q.Shipping
	return q, ok && quantity >= 1 && quantity <= maxQuantity
}

func (s *shop) getQuote(w http.ResponseWriter, r *http.Request) {
	quantity, _ := strconv.Atoi(r.FormValue("quantity"))
	q, ok := priceOf(r.FormValue("sku"), quantity)
	if !ok {
		refuse(w, http.StatusBadRequest, "give a known sku and a quantity from 1 to 99")
		return
	}
	reply(w, http.StatusOK, q)
}

func (s *shop) placeOrder(w http.ResponseWriter, r *http.Request) {
	user, ok := s.user(w, r)
	if !ok {
		return
	}
	var form struct {
		SKU      string
		Quantity int
	}
	err := json.NewDecoder(r.Body).Decode(&form)
	q, ok := priceOf(form.SKU, form.Quantity)
	if err != nil || !ok {
		refuse(w, http.StatusBadRequest, "give a known sku and a quantity from 1 to 99")
		return
	}
	o := order{
		ID: newID("ord"), User: user, SKU: form.SKU, Quantity: form.Quantity,
		Total: q.Total, Currency: s.currency, Status: "invoiced", CreatedAt: time.Now().UTC().Truncate(time.Microsecond),
	}
	if s.payments != nil {
		if o.ChargeID, err = s.payments.charge(o); err != nil {
			log.Print(err)
			refuse(w, http.StatusBadGateway, "the payment failed")
			return
		}
		o.Status = "paid"
	}
	if err := s.store.addOrder(r.Context(), o); err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Location", "/orders/"+o.ID)
	reply(w, http.StatusCreated, o)
}

func (s *shop) listOrders(w http.ResponseWriter, r *http.Request) {
	user, ok := s.user(w, r)
	if !ok {
		return
	}
	if user == guest {
		refuse(w, http.StatusUnauthorized, "sign in first")
		return
	}
	orders, err := s.store.ordersOf(r.Context(), user)
	if err != nil {
		fail(w, err)
		return
	}
	reply(w, http.StatusOK, orders)
}

func (s *shop) getOrder(w http.ResponseWriter, r *http.Request) {
	user, ok := s.user(w, r)
	if !ok {
		return
	}
	orders, err := s.store.ordersOf(r.Context(), user)
	if err != nil {
		fail(w, err)
		return
	}
	for _, o := range orders {
		if o.ID == r.PathValue("id") {
			reply(w, http.StatusOK, o)
			return
		}
	}
	refuse(w, http.StatusNotFound, "no such order")
}
