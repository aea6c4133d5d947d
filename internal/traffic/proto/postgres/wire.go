package postgres

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

var be = binary.BigEndian

// The types of the client's messages.
const (
	msgBind         = 'B'
	msgClose        = 'C'
	msgCopyFail     = 'f'
	msgDescribe     = 'D'
	msgExecute      = 'E'
	msgFlush        = 'H'
	msgFunctionCall = 'F'
	msgParse        = 'P'
	msgPassword     = 'p' // and every other part of signing in
	msgQuery        = 'Q'
	msgSync         = 'S'
	msgTerminate    = 'X'
)

// The types of the server's messages.
const (
	msgAuthentication       = 'R'
	msgBackendKeyData       = 'K'
	msgBindComplete         = '2'
	msgCloseComplete        = '3'
	msgCommandComplete      = 'C'
	msgCopyBothResponse     = 'W'
	msgCopyInResponse       = 'G'
	msgCopyOutResponse      = 'H'
	msgDataRow              = 'D'
	msgEmptyQueryResponse   = 'I'
	msgError                = 'E'
	msgFunctionCallResponse = 'V'
	msgNegotiateVersion     = 'v'
	msgNoData               = 'n'
	msgNotice               = 'N'
	msgNotification         = 'A'
	msgParameterDescription = 't'
	msgParameterStatus      = 'S'
	msgParseComplete        = '1'
	msgPortalSuspended      = 's'
	msgReadyForQuery        = 'Z'
	msgRowDescription       = 'T'
)

// The types that both sides send.
const (
	msgCopyData = 'd'
	msgCopyDone = 'c'
)

// The types that each side may send.
const (
	clientTypes = "BCfDEHFPpQSXdc"
	serverTypes = "RK23CWGHDIEVvnNAtS1sZTdc"
)

// The codes that a client's first packet has in place of a protocol version.
const (
	cancelRequestCode = 1234<<16 | 5678
	sslRequestCode    = 1234<<16 | 5679
	gssRequestCode    = 1234<<16 | 5680
)

const (
	headerSize     = 5       // a type, and a length that includes itself
	maxMessage     = 1 << 30 // the server allocates no more
	maxStartup     = 10_000  // nor does it accept a longer first packet
	nullLength     = 1<<32 - 1
	tlsHandshake   = 0x16 // the first byte of a TLS connection
	defaultMaxBody = 64 << 20
)

// A message is one message after the first packet of a connection.
type message struct {
	kind byte
	body []byte
	size int // of the body; if that is more than len(body), the message was over the limit and body is its start
}

func (m message) whole() bool { return len(m.body) == m.size }

// keptOfLarge is how much is kept of a message that is over the limit. It has any names that the message starts with.
const keptOfLarge = 256

// A framer cuts a stream into messages.
type framer struct {
	types string // those that are valid
	limit int    // on a body
	buf   []byte // the start of a message
	skip  int    // how much more of the message is not to be kept, once buf has all that is
	sized bool   // the header has been read
	want  int    // how long buf is to become
}

// inMessage reports whether a message has begun and not ended.
func (f *framer) inMessage() bool { return len(f.buf) > 0 }

func (f *framer) reset() { *f = framer{types: f.types, limit: f.limit} }

// bodySize returns the size that a header gives, or -1 if it is not a valid header.
func bodySize(types string, header []byte) int {
	length := be.Uint32(header[1:])
	if length < 4 || length > maxMessage || strings.IndexByte(types, header[0]) < 0 {
		return -1
	}
	return int(length) - 4
}

// A framing is the outcome of looking for a message.
type framing uint8

const (
	needMore framing = iota
	framed
	invalid
)

// next takes bytes from *data until a message is complete. Its body is valid until the next call.
func (f *framer) next(data *[]byte) (message, framing) {
	if in := *data; len(f.buf) == 0 && len(in) >= headerSize {
		if size := bodySize(f.types, in); size >= 0 && size <= f.limit && headerSize+size <= len(in) {
			*data = in[headerSize+size:]
			return message{kind: in[0], body: in[headerSize : headerSize+size], size: size}, framed
		}
	}
	if !f.sized {
		if !f.fill(data, headerSize) {
			return message{}, needMore
		}
		size := bodySize(f.types, f.buf)
		if size < 0 {
			return message{}, invalid
		}
		f.sized = true
		f.want = headerSize + size
		if size > f.limit {
			f.want = headerSize + min(size-1, keptOfLarge)
		}
		f.skip = headerSize + size - f.want
	}
	if !f.fill(data, f.want) {
		return message{}, needMore
	}
	skipped := min(f.skip, len(*data))
	*data = (*data)[skipped:]
	f.skip -= skipped
	if f.skip > 0 {
		return message{}, needMore
	}
	m := message{kind: f.buf[0], body: f.buf[headerSize:], size: bodySize(f.types, f.buf)}
	f.sized = false
	f.buf = f.buf[:0]
	if cap(f.buf) > spoolFrom {
		f.buf = nil
	}
	return m, framed
}

func (f *framer) fill(data *[]byte, size int) bool {
	n := min(size-len(f.buf), len(*data))
	f.buf = append(f.buf, (*data)[:n]...)
	*data = (*data)[n:]
	return len(f.buf) == size
}

// lose accounts for size missing bytes, if they are all inside a message of one of the given types and leave some of
// it to come. That message is then not whole.
func (f *framer) lose(size int64, types string) bool {
	left := f.want - len(f.buf) + f.skip
	if !f.sized || size <= 0 || size >= int64(left) || strings.IndexByte(types, f.buf[0]) < 0 {
		return false
	}
	f.want = len(f.buf)
	f.skip = left - int(size)
	return true
}

// A reader takes the fields of a message's body. After an error its results mean nothing, and done returns false.
//
// The messages of every statement are read with it, because pgproto3 allocates several times for each. The strings
// share the body's memory.
type reader struct {
	rest string
	bad  bool
}

func (r *reader) done() bool { return !r.bad && r.rest == "" }

func (r *reader) take(n int) string {
	if n < 0 || n > len(r.rest) {
		r.bad = true
		return ""
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) number(size int) (n uint32) {
	for _, b := range []byte(r.take(size)) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (r *reader) count() int { return int(r.number(2)) }

func (r *reader) cString() string {
	text, rest, found := strings.Cut(r.rest, "\x00")
	r.rest = rest
	r.bad = r.bad || !found
	return text
}

// value reads a length and that many bytes.
func (r *reader) value() (data string, null bool) {
	length := r.number(4)
	if length == nullLength {
		return "", true
	}
	return r.take(int(length)), false
}

// formats is a list of format codes as it was sent: none for all text, one for all values, or one for each.
type formats string

func (r *reader) formats() formats { return formats(r.take(2 * r.count())) }

const allBinary formats = "\x00\x01"

func (f formats) binary(i int) bool {
	if len(f) == 2 {
		i = 0
	}
	return 2*i+1 < len(f) && f[2*i+1] == pgproto3.BinaryFormat
}

// startsFirstPacket reports whether data starts like one of the packets with which a client opens a connection.
func startsFirstPacket(data []byte) bool {
	if len(data) < 8 {
		return false
	}
	length := be.Uint32(data)
	switch code := be.Uint32(data[4:]); code {
	case sslRequestCode, gssRequestCode:
		return length == 8
	case cancelRequestCode:
		return length >= 16 && length <= maxStartup
	default:
		return code>>16 == 3 && length > 8 && length <= maxStartup
	}
}

// startsClientMessages reports whether data looks like the start of a request: a Query, a Parse or a Bind, and then
// only the client's messages.
func startsClientMessages(data []byte) bool {
	if len(data) <= headerSize || !bytes.ContainsRune([]byte("QPB"), rune(data[0])) || data[1] != 0 {
		return false
	}
	if size := bodySize(clientTypes, data); size > 0 && headerSize+size <= len(data) && data[0] == msgQuery {
		if bytes.IndexByte(data[headerSize:], 0) != size-1 {
			return false
		}
	}
	return isChain(clientTypes, data)
}

// startsServerMessages reports whether data looks like the start of a response.
func startsServerMessages(data []byte) bool {
	return len(data) >= headerSize && bytes.ContainsRune([]byte("12TZR"), rune(data[0])) && data[1] == 0 &&
		isChain(serverTypes, data)
}

// isChain reports whether each header in data is valid, if it starts with one.
func isChain(types string, data []byte) bool {
	for len(data) >= headerSize {
		size := bodySize(types, data)
		if size < 0 {
			return false
		}
		data = data[min(headerSize+size, len(data)):]
	}
	return true
}

// readyAtEnd returns the transaction status, if data ends like a ReadyForQuery.
func readyAtEnd(data []byte) (status byte, ok bool) {
	if len(data) == 0 {
		return 0, false
	}
	status = data[len(data)-1]
	return status, validStatus(status) && bytes.HasSuffix(data[:len(data)-1], []byte("Z\x00\x00\x00\x05"))
}

// The statuses in a ReadyForQuery.
const (
	statusIdle   = 'I'
	statusOpen   = 'T'
	statusFailed = 'E'
)

func validStatus(status byte) bool {
	return status == statusIdle || status == statusOpen || status == statusFailed
}

// beginMessage appends a header, whose length endMessage fills in.
func beginMessage(dst []byte, kind byte) (_ []byte, start int) {
	return append(dst, kind, 0, 0, 0, 0), len(dst) + 1
}

func endMessage(dst []byte, start int) []byte {
	be.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

func appendCString(dst []byte, text string) []byte {
	return append(append(dst, strings.ReplaceAll(text, "\x00", "")...), 0)
}
