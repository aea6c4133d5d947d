package pipe_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/reprise/reprise/internal/traffic/pipe"
)

func connect(t *testing.T) (near, far *net.TCPConn) {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if near, err = net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = near.Close() })
	if far, err = l.AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = far.Close() })
	return near, far
}

func TestFastCarriesWhatWasPeekedAndMoreThanABuffer(t *testing.T) {
	near, far := connect(t)
	sent := make([]byte, 16<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		out := pipe.Fast(near)
		_, _ = out.Write(sent) // a failure shows in what arrives
		pipe.CloseWrite(out)
	}()
	peeked := pipe.Peek(far)
	if err := peeked.More(); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(pipe.Fast(peeked)); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes and %v, want the %d that were sent", len(got), err, len(sent))
	}
}

func TestFastFailsAsItsConnectionDoes(t *testing.T) {
	near, far := connect(t)
	conn := pipe.Fast(near)
	buf := make([]byte, 1)

	_ = conn.SetReadDeadline(time.Unix(1, 0))
	if _, err := conn.Read(buf); !errors.Is(err, os.ErrDeadlineExceeded) || pipe.Broken(err) {
		t.Errorf("past a deadline: %v", err)
	}
	_ = conn.SetReadDeadline(time.Time{})

	_ = far.SetLinger(0)
	_ = far.Close()
	if _, err := conn.Read(buf); !pipe.Broken(err) {
		t.Errorf("a read after a reset: %v", err)
	}
	if _, err := conn.Write(buf); !pipe.Broken(err) {
		t.Errorf("a write after a reset: %v", err)
	}

	_ = near.Close()
	if _, err := conn.Read(buf); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
