// Shop is a small HTTP service to record and replay. It mints ids, prints timestamps and signs people in. If it is
// given them, it keeps its data in PostgreSQL and calls a payment provider.
//
//	shop [-listen ADDR] [-database URL] [-payments URL] [-drop-write]
//	shop payments [-listen ADDR] [-cert FILE]
//
// The second form is a stand-in for the provider.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("shop: ")
	if len(os.Args) > 1 && os.Args[1] == "payments" {
		log.Fatal(runProvider(os.Args[2:]))
	}
	listen := flag.String("listen",
		"127.0.0.1:"+cmp.Or(os.Getenv("PORT"), "0"), "`address` to serve on; port 0 picks a free one")
	paymentsURL := flag.String("payments",
		os.Getenv("PAYMENTS_URL"), "`URL` of the payment provider; without one, orders are invoiced")
	databaseURL := flag.String("database",
		os.Getenv("SHOP_DATABASE"), "`URL` of a PostgreSQL database; without one, data is kept in memory")
	dropWrite := flag.Bool("drop-write", false, "plant a bug: an order takes nothing from the stock")
	flag.Parse()

	s := &shop{currency: "EUR"}
	password := cmp.Or(os.Getenv("SHOP_PASSWORD"), "open-sesame")
	var err error
	if *databaseURL == "" {
		s.store, err = newMemoryStore(password, *dropWrite)
	} else {
		s.store, err = openPostgres(context.Background(), *databaseURL, password, *dropWrite)
	}
	if err != nil {
		log.Fatalf("opening the store: %v", err)
	}
	if *paymentsURL != "" {
		s.payments = newPayments(*paymentsURL, cmp.Or(os.Getenv("PAYMENTS_KEY"), "sk-demo-0001"))
		if s.currency, err = s.payments.currency(); err != nil {
			log.Fatalf("asking the payment provider for the account: %v", err)
		}
	}
	l, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving http://%s", l.Addr())
	log.Fatal(http.Serve(l, s.routes()))
}
