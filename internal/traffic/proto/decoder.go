package proto

import (
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
)

// Side is one end of a connection.
type Side uint8

// The sides.
const (
	Client Side = iota
	Server
)

// Connection describes what a Decoder decodes.
type Connection struct {
	ID          int64
	Direction   recording.Direction
	Destination string // the server's origin, such as "http://127.0.0.1:8080"
	// Scheme is the scheme for the URLs of requests, such as "https". Empty means the protocol's default.
	Scheme string
	Limits recording.Limits
	// Budget, if set, bounds the memory of large messages. The operations' exchanges may then be [Spooled].
	Budget *spool.Budget
	// Joined is true if the capture missed the start of the connection.
	Joined bool
}

// Spooled is an [Exchange] that can keep its large parts in a [spool.Buffer] between its decoder and its recording.
// Its Weight includes them.
type Spooled interface {
	// Load brings the parts into memory. Call it before the exchange is redacted or encoded.
	Load() error
	// Release drops the parts that have not been loaded.
	Release()
}

// NoAck is the Acked of a source that does not see TCP.
const NoAck = -1

// Segment is the next bytes of one side's stream.
type Segment struct {
	From Side
	Data []byte
	Time time.Time
	// Acked is TCP's acknowledgement number, as an offset: how many bytes of the other side's stream the sender had
	// received when it sent these. It counts from the first byte that the Decoder was given, and includes gaps. It is
	// used only after a gap or on a joined connection, and there NoAck prevents any pairing.
	Acked int64
}

// A Decoder turns the two byte streams of one connection into operations. Give it each stream in order, and the two
// interleaved as they happened: a request before its response. It need not be safe for concurrent use.
//
// A decoder never fails. What it cannot read becomes an operation whose state says why, so that nothing that took
// place is missing from the count. It never gives a request a response that may belong to another.
type Decoder interface {
	// Feed decodes a segment. It does not retain the data.
	Feed(Segment)
	// Gap reports that the next size bytes of a side's stream were not captured. A size that is not positive means that
	// the number is not known. The cause completes the sentence "bytes were lost: ".
	Gap(from Side, size int64, cause string, at time.Time)
	// End reports that a side has closed its stream with a FIN, and not a reset.
	End(from Side, at time.Time)
	// Unsupported emits one operation that stands for the rest of the connection, and stops the decoder.
	Unsupported(reason string, at time.Time)
	// Close emits what is unfinished as incomplete, for the given reason, and stops the decoder.
	Close(reason string, at time.Time)
	// Status says what the decoder is waiting for. It is called for each packet, so it must be cheap.
	Status() Status
}

// Status is what a source of bytes needs to know about a [Decoder].
type Status struct {
	Busy    bool // an operation has begun and not ended
	Sending bool // more of a request is expected from the client
	Holding bool // an operation has ended, and is held back until later bytes confirm its pairing
	Stopped bool // whatever follows is ignored
}

// The reasons of an operation that stands for a whole connection which cannot be decoded. A capture counts them in
// order to suggest a remedy.
const (
	ReasonTLS   = "the connection is TLS"
	ReasonHTTP2 = "the connection is HTTP/2"
)
