package postgres_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
)

// relay stands between a client and the server, and cuts the connection that first carries the word "doomed".
type relay struct {
	deliver bool   // the server still gets the commit; only its answer is lost
	then    func() // runs before the client learns of the cut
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
	u.Host, u.RawQuery = r.Addr().String(), query.Encode()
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
	for buffer := make([]byte, 64<<10); ; {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		doomed := bytes.Contains(buffer[:n], []byte("doomed")) && !r.cut.Swap(true)
		muted.Store(doomed)
		if !doomed || r.deliver {
			_, _ = io.Copy(server, bytes.NewReader(buffer[:n]))
		} else {
			_ = server.Close()
		}
		if doomed {
			<-answered
			r.then()
			return
		}
	}
}

func lostAnswers(t *testing.T, newLog func() string) {
	for _, deliver := range []bool{true, false} {
		t.Run(fmt.Sprint("delivered=", deliver), func(t *testing.T) {
			location := newLog()
			// Meanwhile a rival appends the same bytes, which must not be taken for ours.
			rival, theirs := open(t, location, writing), make(chan []ledger.Position, 1)
			r := &relay{deliver: deliver, then: func() {
				at, _ := rival.Append(t.Context(), draft("doomed"))
				theirs <- at
			}}
			ours, err := open(t, r.start(t, location), writing).Append(t.Context(), draft("doomed"))
			must(t, err)
			summary, err := rival.Scan(t.Context(), ledger.ScanOptions{}, nil)
			want := map[bool]int64{true: 1, false: 2}[deliver]
			if at := <-theirs; err != nil || summary.Records != 2 || ours[0].Line != want || len(at) != 1 || at[0].Line != 3-want {
				t.Errorf("ours is at %v and theirs at %v, in a log of %d records (%v)", ours, at, summary.Records, err)
			}
		})
	}
	t.Run("never learned", func(t *testing.T) {
		postgres.SetPatience(t, 100*time.Millisecond)
		r := &relay{deliver: true}
		r.then = func() { _ = r.Close() }
		_, err := open(t, r.start(t, newLog()), writing).Append(t.Context(), draft("doomed"))
		if !strings.Contains(fmt.Sprint(err), "did not say whether") {
			t.Errorf("got %v", err)
		}
	})
}
