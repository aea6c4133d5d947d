package tape_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/tape"
)

type parcel struct {
	Country string `json:"country"`
	Grams   int    `json:"grams"`
}

// askCarrier stands for any call to the outside.
func askCarrier(_ context.Context, p parcel) (cents int, err error) { return 400 + p.Grams/10, nil }

// shipping is the same code live and replayed.
func shipping(deck tape.Deck, grams int) (int, error) {
	quote := tape.Func(deck, "carrier", "quote", askCarrier)
	return quote(context.Background(), parcel{Country: "DE", Grams: grams})
}

func recordShipping(grams int) *tape.Tape {
	recorder := tape.NewRecorder()
	if _, err := shipping(recorder, grams); err != nil {
		log.Fatal(err)
	}
	return recorder.Tape()
}

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "shipping.tape.jsonl")

	recorder := tape.NewRecorder()
	fmt.Println(shipping(recorder, 900))
	if err := recorder.Tape().Save(path); err != nil {
		log.Fatal(err)
	}

	// Later, in any process, with the carrier out of reach:
	recorded, err := tape.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	playback := recorded.Play()
	fmt.Println(shipping(playback, 900))
	fmt.Println("verdict:", playback.Stop())
	// Output:
	// 490 <nil>
	// 490 <nil>
	// verdict: <nil>
}

func ExamplePlayback_Stop() {
	playback := recordShipping(900).Play()
	_, _ = shipping(playback, 950) // Swallowing the error does not hide it.
	fmt.Println(playback.Stop())
	// Output:
	// tape: call 1 does not match the tape
	//   called:  carrier.quote {"country":"DE","grams":950}
	//   nearest: carrier.quote {"country":"DE","grams":900} (entry 1)
	//   args.grams: recorded 900, called with 950
	// tape: 1 recorded call was never made
	//   entry 1: carrier.quote {"country":"DE","grams":900}
}

func ExampleDiff() {
	for _, divergence := range tape.Diff(recordShipping(900), recordShipping(950)) {
		fmt.Println(divergence)
	}
	// Output:
	// entry 1 (carrier.quote) differs
	//   args.grams: 900 -> 950
	//   result: 490 -> 495
}

func ExampleNewFrame() {
	carrier := tape.NewFrame("carrier", tape.Handle("quote", askCarrier))
	recorder := tape.NewRecorder()
	fmt.Println(tape.Call[int](context.Background(), recorder.Wrap(carrier), "quote", parcel{"FR", 100}))
	fmt.Println(recorder.Entries())
	// Output:
	// 410 <nil>
	// [1 carrier.quote {"country":"FR","grams":100} -> 410]
}

func ExampleTape_AuditJSON() {
	fmt.Printf("%s", recordShipping(900).AuditJSON())
	// Output:
	// [
	// {"ability":"carrier","args":"{\"country\":\"DE\",\"grams\":900}","op":"quote","result":"490","seq":1}
	// ]
}
