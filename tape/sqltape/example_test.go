package sqltape_test

import (
	"fmt"

	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/sqltape"
)

func Example() {
	total := func(deck tape.Deck, dataSource string) (cents int, err error) {
		db, err := sqltape.Open(deck, "sqlite", dataSource, sqltape.Options{})
		if err != nil {
			return 0, err
		}
		defer db.Close()
		err = db.QueryRow("SELECT ? * 119", 100).Scan(&cents)
		return cents, err
	}

	recorder := tape.NewRecorder()
	fmt.Println(total(recorder, ":memory:"))

	playback := recorder.Tape().Play()
	fmt.Println(total(playback, "")) // There is no database now.
	fmt.Println("verdict:", playback.Stop())
	// Output:
	// 11900 <nil>
	// 11900 <nil>
	// verdict: <nil>
}
