package recorder

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/capture/gorfile"
	"github.com/reprise/reprise/internal/traffic/capture/har"
	"github.com/reprise/reprise/internal/traffic/capture/pcapfile"
	"github.com/reprise/reprise/internal/traffic/capture/reassembly"
)

// format is one kind of file that can be imported.
type format struct {
	source recording.Source
	name   string // for messages
	// claims tells the format from the first bytes of a file.
	claims func(start []byte) bool
	// read emits the file's operations. Its notes say what the file lacks, with the remedy.
	read func(ctx context.Context, f *trafficFile, limits httpmsg.Limits, emit func(*recording.Operation)) (notes []string, err error)
}

var formats = []format{
	{recording.HAR, "HAR", har.Claims, func(ctx context.Context, f *trafficFile, limits httpmsg.Limits, emit func(*recording.Operation)) ([]string, error) {
		return har.Read(ctx, f.content, f.again, limits, emit)
	}},
	{pcapfile.Source, "pcap, pcapng", pcapfile.Detect, func(ctx context.Context, f *trafficFile, limits httpmsg.Limits, emit func(*recording.Operation)) ([]string, error) {
		opts := reassembly.Options{Limits: limits}
		if f.port != 0 {
			opts.Inbound = func(server netip.AddrPort, _ bool) bool { return server.Port() == f.port }
		}
		return pcapfile.Read(ctx, f.content, opts, emit)
	}},
	{gorfile.Source, "GoReplay", gorfile.Detect, func(ctx context.Context, f *trafficFile, limits httpmsg.Limits, emit func(*recording.Operation)) ([]string, error) {
		return gorfile.Read(ctx, f.content, limits, emit)
	}},
}

// A trafficFile is traffic that another tool captured.
type trafficFile struct {
	format  format
	content *bufio.Reader
	// again returns the content from its start. It is nil for a pipe.
	again func() (io.Reader, error)
	port  uint16 // the service's, if it was given
}

const sniffSize = 512

// openFile tells a file's format from its content, which may be gzipped.
func openFile(file io.Reader) (*trafficFile, error) {
	f := new(trafficFile)
	if seeker, ok := file.(io.Seeker); ok {
		if origin, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			f.again = func() (io.Reader, error) {
				if _, err := seeker.Seek(origin, io.SeekStart); err != nil {
					return nil, err
				}
				return unzipped(file)
			}
		}
	}
	var err error
	if f.content, err = unzipped(file); err != nil {
		return nil, err
	}
	start, err := f.content.Peek(sniffSize)
	if len(start) == 0 {
		if errors.Is(err, io.EOF) {
			err = errors.New("the file is empty")
		}
		return nil, err
	}
	var names []string
	for _, f.format = range formats {
		if f.format.claims(start) {
			return f, nil
		}
		names = append(names, f.format.name)
	}
	return nil, fmt.Errorf("its content is in no format that can be imported (%s)", strings.Join(names, ", "))
}

func unzipped(file io.Reader) (*bufio.Reader, error) {
	const size = 256 << 10
	in := bufio.NewReaderSize(file, size)
	if magic, _ := in.Peek(2); !bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		return in, nil
	}
	plain, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	return bufio.NewReaderSize(plain, size), nil
}
