package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

// runProvider stands in for a payment provider, over HTTPS. It prints each charge.
func runProvider(args []string) error {
	flags := flag.NewFlagSet("shop payments", flag.ExitOnError)
	listen := flags.String("listen", "127.0.0.1:9443", "`address` to serve on")
	certFile := flags.String("cert", "payments.pem", "write the certificate to this `file`, for SSL_CERT_FILE")
	if err := flags.Parse(args); err != nil {
		return err
	}
	cert, err := selfSigned()
	if err != nil {
		return err
	}
	l, err := tls.Listen("tcp", *listen, &tls.Config{Certificates: []tls.Certificate{cert}})
	if err != nil {
		return err
	}
	if err := os.WriteFile(*certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]}),
		0o600); err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/account",
		func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, account{"EUR"}) })
	mux.HandleFunc("POST /v1/charges", func(w http.ResponseWriter, r *http.Request) {
		var c charge
		if json.NewDecoder(r.Body).Decode(&c) != nil || c.Amount <= 0 {
			refuse(w, http.StatusBadRequest, "give a positive amount")
			return
		}
		c.ID = newID("ch")
		log.Printf("charged %q %d cents", c.Customer, c.Amount)
		reply(w, http.StatusCreated, c)
	})
	log.Printf("serving https://%s", l.Addr())
	return http.Serve(l, mux)
}

func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "shop payments"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 30),
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
