package postgres_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
)

// relay stands between a client and the server, and cuts the connection at the first commit
// that follows the word "cut-here".
type relay struct {
	deliver bool   // the server still gets the commit; only its answer is lost
	then    func() // runs before the client learns of the cut
	ofMark  bool   // the commit comes a round trip after the word
	cut     atomic.Bool
	net.Listener
}

// start returns location with the relay in place of the server.
func (r *relay) start(t *testing.T, location string) string {
	u, err := url.Parse(location)
	must(t, err)
	r.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	go func(server string) {
		for {
			client, err := r.Accept()
			if err != nil {
				return
			}
			go r.carry(client, server)
		}
	}(u.Host)
	query := u.Query()
	query.Set("sslmode", "disable")
	u.Host = r.Addr().String()
	u.RawQuery = query.Encode()
	return u.String()
}

func (r *relay) carry(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var muted atomic.Bool
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		for buffer := make([]byte, 64<<10); ; {
			n, err := server.Read(buffer)
			if err != nil && !muted.Load() {
				_ = client.Close()
			}
			if err != nil || muted.Load() && bytes.Contains(buffer[:n], []byte("COMMIT")) {
				return
			}
			if !muted.Load() {
				_, _ = client.Write(buffer[:n])
			}
		}
	}()
	named := false
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		// Whatever follows a mark's statements is its commit, which may go by the name of a prepared statement.
		has := bytes.Contains(buffer[:n], []byte("cut-here"))
		cutting := (has && !r.ofMark || named && isExecuted(buffer[:n])) && !r.cut.Swap(true)
		named = named || has
		muted.Store(cutting)
		if !cutting || r.deliver {
			_, _ = io.Copy(server, bytes.NewReader(buffer[:n]))
		} else {
			_ = server.Close()
		}
		if cutting {
			<-answered
			r.then()
			return
		}
	}
}

// isExecuted reports whether a client's bytes have an Execute message for the unnamed portal.
func isExecuted(messages []byte) bool {
	return bytes.Contains(messages, []byte("E\x00\x00\x00\x09\x00"))
}

func lostMarkAnswers(t *testing.T, newLog func() string) {
	for _, deliver := range []bool{true, false} {
		t.Run(fmt.Sprint("delivered=", deliver), func(t *testing.T) {
			location := newLog()
			rival := open(t, location, writing).Marks()
			theirs := make(chan error, 1)
			interrupted := func() ledger.MarkStore {
				r := &relay{deliver: deliver, ofMark: true, then: func() { theirs <- rival.Mark(t.Context(), "cut-here", nil) }}
				return open(t, r.start(t, location), writing).Marks()
			}
			winner := interrupted().Mark(t.Context(), "cut-here", nil)
			loser := <-theirs
			if !deliver {
				winner, loser = loser, winner
			}
			if winner != nil || !errors.Is(loser, fs.ErrExist) {
				t.Errorf("the first to commit the mark got %v, and the second %v", winner, loser)
			}

			// If the first attempt committed, the retry must not delete the rival's new mark.
			must(t, interrupted().Unmark(t.Context(), "cut-here"))
			marking := <-theirs
			if _, err := rival.ReadMark(t.Context(), "cut-here"); (marking == nil) != deliver || (err == nil) != deliver {
				t.Errorf("the rival's marking gave %v, and reading it %v", marking, err)
			}
		})
	}
}

func lostAnswers(t *testing.T, newLog func() string) {
	for _, deliver := range []bool{true, false} {
		t.Run(fmt.Sprint("delivered=", deliver), func(t *testing.T) {
			location := newLog()
			// Meanwhile a rival appends the same bytes, which must not be taken for ours.
			rival := open(t, location, writing)
			theirs := make(chan []ledger.Position, 1)
			r := &relay{deliver: deliver, then: func() {
				at, _ := rival.Append(t.Context(), draft("cut-here"))
				theirs <- at
			}}
			ours, err := open(t, r.start(t, location), writing).Append(t.Context(), draft("cut-here"))
			must(t, err)
			summary, err := rival.Scan(t.Context(), ledger.ScanOptions{}, nil)
			want := map[bool]int64{true: 1, false: 2}[deliver]
			at := <-theirs
			if err != nil || summary.Records != 2 || ours[0].Line != want || len(at) != 1 || at[0].Line != 3-want {
				t.Errorf("ours is at %v and theirs at %v, in a log of %d records (%v)", ours, at, summary.Records, err)
			}
		})
	}
	t.Run("result stays unknown", func(t *testing.T) {
		postgres.SetRetryPeriod(t, 100*time.Millisecond)
		r := &relay{deliver: true}
		r.then = func() { _ = r.Close() }
		_, err := open(t, r.start(t, newLog()), writing).Append(t.Context(), draft("cut-here"))
		if !strings.Contains(fmt.Sprint(err), "did not say whether") {
			t.Errorf("got %v", err)
		}
	})
}
