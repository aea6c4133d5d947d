// Bureau stands in for a credit bureau, for the loan example.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
)

var reports = map[string]string{
	"A-100": `{"score": 781, "monthly_debt": 310, "defaults": []}`,
	"A-200": `{"score": 655, "monthly_debt": 980, "defaults": [{"date": "2019-04-02"}]}`,
	"A-300": `{"score": 540, "monthly_debt": 0, "defaults": []}`,
}

func main() {
	address := flag.String("listen", "127.0.0.1:8471", "the `address` to listen on")
	flag.Parse()
	http.HandleFunc("GET /reports/{id}", func(w http.ResponseWriter, r *http.Request) {
		report, ok := reports[r.PathValue("id")]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, report)
	})
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("listening on http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}
