package httpmsg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// The errors of [Message.Decoded].
var (
	ErrOmitted      = errors.New("the body was not kept")
	ErrUndecodable  = errors.New("the body is not what its headers declare")
	ErrBodyTooLarge = errors.New("the body is larger than the limit")
)

// maxCodings bounds the layers of Content-Encoding, each of which costs a pass.
const maxCodings = 4

// Codings returns the content codings of the body, in the order in which they were applied.
func (m *Message) Codings() []string {
	return slices.DeleteFunc(m.Header.Tokens("Content-Encoding"), func(c string) bool { return c == "identity" })
}

// Decoded returns the body without its content codings: gzip, deflate with or
// without a zlib header, br and zstd. With no coding it returns Body.Data itself.
func (m *Message) Decoded(limits Limits) ([]byte, error) {
	if m.Body.Omitted != "" {
		return nil, fmt.Errorf("%w: %s", ErrOmitted, m.Body.Omitted)
	}
	data := m.Body.Data
	if len(data) == 0 {
		return nil, nil
	}
	codings := m.Codings()
	if len(codings) > maxCodings {
		return nil, fmt.Errorf("%w: more than %d content codings", ErrUndecodable, maxCodings)
	}
	for _, coding := range slices.Backward(codings) {
		var err error
		if data, err = decode(coding, data, limits.body()); err != nil {
			return nil, err
		}
	}
	if int64(len(data)) > limits.body() {
		return nil, fmt.Errorf("%w of %d bytes", ErrBodyTooLarge, limits.body())
	}
	return data, nil
}

// SetDecoded encodes plain with the codings in Content-Encoding, makes the result the body, and updates any
// Content-Length. It does not modify m's existing slices, so a shallow copy of m keeps the original.
func (m *Message) SetDecoded(plain []byte) error {
	data := plain
	for _, coding := range m.Codings() {
		var err error
		if data, err = encode(coding, data); err != nil {
			return err
		}
	}
	m.Body = Body{Data: data}
	m.Header = slices.Clone(m.Header)
	for i, f := range m.Header {
		if f.Is("Content-Length") {
			m.Header[i].Value = strconv.Itoa(len(data))
		}
	}
	return nil
}

var errUnknownCoding = fmt.Errorf("%w: the content coding is not gzip, deflate, br or zstd", ErrUndecodable)

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
)

func decode(coding string, data []byte, limit int64) ([]byte, error) {
	src := bytes.NewReader(data)
	var r io.Reader
	var err error
	var size int64 // of the result, if the coding says
	switch coding {
	case "gzip", "x-gzip":
		size = min(gzipSize(data), limit)
		z := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(z)
		r = z
		err = z.Reset(src)
	case "deflate":
		// RFC 9110 defines "deflate" as zlib, but some servers send a raw deflate stream.
		if r, err = zlib.NewReader(src); err != nil {
			src.Reset(data)
			r = flate.NewReader(src)
			err = nil
		}
	case "br":
		r = brotli.NewReader(src)
	case "zstd":
		var z *zstd.Decoder
		z, err = zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(DefaultMaxBody))
		if err == nil {
			defer z.Close()
			r = z
		}
	default:
		return nil, errUnknownCoding
	}
	var plain []byte
	if err == nil {
		plain, err = readAll(io.LimitReader(r, limit+1), size)
	}
	if int64(len(plain)) > limit {
		return nil, fmt.Errorf("%w of %d bytes once decoded", ErrBodyTooLarge, limit)
	}
	// Bytes after the stream would be stored without having been redacted.
	if err != nil || src.Len() > 0 {
		return nil, fmt.Errorf("%w: it is not valid %s", ErrUndecodable, coding)
	}
	return plain, nil
}

// gzipSize returns the size that a gzip stream's trailer claims, but no more than its bytes could hold.
func gzipSize(data []byte) int64 {
	const trailer, maxRatio = 4, 1032
	if len(data) < trailer {
		return 0
	}
	return min(int64(binary.LittleEndian.Uint32(data[len(data)-trailer:])), maxRatio*int64(len(data)))
}

// readAll is [io.ReadAll], which briefly needs twice the result, for a caller that may know the size.
func readAll(r io.Reader, size int64) ([]byte, error) {
	if size == 0 {
		return io.ReadAll(r)
	}
	out := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := out.ReadFrom(r)
	return out.Bytes(), err
}

func encode(coding string, plain []byte) ([]byte, error) {
	var out bytes.Buffer
	var w io.WriteCloser
	switch coding {
	case "gzip", "x-gzip":
		z := gzipWriters.Get().(*gzip.Writer)
		defer gzipWriters.Put(z)
		z.Reset(&out)
		w = z
	case "deflate":
		w = zlib.NewWriter(&out)
	case "br":
		w = brotli.NewWriterLevel(&out, brotli.BestSpeed)
	case "zstd":
		z, err := zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
		w = z
	default:
		return nil, errUnknownCoding
	}
	_, err := w.Write(plain)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
