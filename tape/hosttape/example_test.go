package hosttape_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"testing/fstest"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/hosttape"
)

func Example() {
	ticket := func(deck tape.Deck, files fs.FS) string {
		venue, err := fs.ReadFile(hosttape.NewFS(deck, files), "venue.txt")
		if err != nil {
			return err.Error()
		}
		seat := rand.New(hosttape.NewRandom(deck)).IntN(50000)
		return fmt.Sprintf("%s, seat %d, issued %v", venue, seat, hosttape.NewClock(deck).Now())
	}

	recorder := tape.NewRecorder()
	live := ticket(recorder, fstest.MapFS{"venue.txt": {Data: []byte("Main hall")}})

	playback := recorder.Tape().Play()
	fmt.Println("the same:", ticket(playback, nil) == live)
	fmt.Println("verdict:", playback.Stop())
	// Output:
	// the same: true
	// verdict: <nil>
}
