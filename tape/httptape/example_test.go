package httptape_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/httptape"
)

func post(client *http.Client, url, body string) string {
	resp, err := client.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		log.Fatal(err)
	}
	return string(answer)
}

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token":"t0p-s3cret","expires_in":3600}`)
	}))

	recorder := tape.NewRecorder() // In a test, tapetest.New(t) is the deck.
	fmt.Println(post(httptape.NewClient(recorder), server.URL, `{"user":"shop","password":"hunter2"}`))
	server.Close()

	playback := recorder.Tape().Play()
	fmt.Println(post(httptape.NewClient(playback), server.URL, `{"password":"any", "user":"shop"}`))
	fmt.Println("verdict:", playback.Stop())
	// Output:
	// {"access_token":"t0p-s3cret","expires_in":3600}
	// {"access_token":"__redacted_cred2__","expires_in":3600}
	// verdict: <nil>
}

func ExampleNew() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "charged")
	}))
	defer server.Close()
	client := func(deck tape.Deck) *http.Client {
		transport, err := httptape.New(deck, httptape.Options{Ignore: []string{"body.request_id"}, IgnoreHost: true})
		if err != nil {
			log.Fatal(err)
		}
		return transport.Client()
	}

	recorder := tape.NewRecorder()
	post(client(recorder), server.URL+"/charges", `{"cents":500,"request_id":"a1"}`)

	playback := recorder.Tape().Play()
	fmt.Println(post(client(playback), "http://payments.test/charges", `{"cents":500,"request_id":"b2"}`))
	fmt.Println("verdict:", playback.Stop())
	// Output:
	// charged
	// verdict: <nil>
}

func ExampleLoadRecording() {
	recorded, opts, err := httptape.LoadRecording("testdata/checkout")
	if err != nil {
		log.Fatal(err)
	}
	playback := recorded.Play(tape.ByRequest) // In a test, tapetest.Play(t, recorded, tape.ByRequest).
	transport, err := httptape.New(playback, opts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(post(transport.Client(), "https://payments.test/charges", `{"cents":500}`))
	fmt.Println("verdict:", playback.Stop())
	// Output:
	// {"status":"paid"}
	// verdict: <nil>
}
