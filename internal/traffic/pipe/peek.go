package pipe

import "net"

// A Peeked is a connection whose next bytes can be looked at before they are read. Once they have been read, it adds no
// copying to the connection.
type Peeked struct {
	net.Conn
	ahead []byte
}

// Peek returns conn as a Peeked.
func Peek(conn net.Conn) *Peeked {
	if p, ok := conn.(*Peeked); ok {
		return p
	}
	return &Peeked{Conn: conn}
}

// Ahead returns the bytes that have arrived and have not been read.
func (p *Peeked) Ahead() []byte { return p.ahead }

// More waits for more bytes, and adds them to Ahead.
func (p *Peeked) More() error {
	var buf [smallBuffer]byte
	n, err := p.Conn.Read(buf[:])
	p.ahead = append(p.ahead, buf[:n]...)
	if n > 0 {
		return nil // the next read gets the error again
	}
	return err
}

// Discard drops the first n bytes of Ahead.
func (p *Peeked) Discard(n int) {
	p.ahead = p.ahead[n:]
	if len(p.ahead) == 0 {
		p.ahead = nil
	}
}

func (p *Peeked) Read(buf []byte) (int, error) {
	if len(p.ahead) == 0 {
		return p.Conn.Read(buf)
	}
	n := copy(buf, p.ahead)
	p.Discard(n)
	return n, nil
}

// CloseWrite half-closes the connection.
func (p *Peeked) CloseWrite() error {
	CloseWrite(p.Conn)
	return nil
}

// Unwrap returns the connection that conn peeks at, or else conn itself.
func Unwrap(conn net.Conn) net.Conn {
	if p, ok := conn.(*Peeked); ok {
		return p.Conn
	}
	return conn
}
