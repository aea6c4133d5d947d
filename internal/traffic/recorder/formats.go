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
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/traffic/capture/gorfile"
	"github.com/reprise/reprise/internal/traffic/capture/har"
	"github.com/reprise/reprise/internal/traffic/capture/pcapfile"
	"github.com/reprise/reprise/internal/traffic/capture/reassembly"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/protocols"
)

// format is one kind of file that can be imported.
type format struct {
	source recording.Source
	name   string // for messages
	// detect reports whether the format's own parser accepts the start of a file.
	detect func(start []byte) bool
	// read emits the file's operations.
	read func(ctx context.Context, f *trafficFile, limits recording.Limits, emit emitFunc) (fileReport, error)
}

// fileReport is what a file says apart from its operations.
type fileReport struct {
	notes  []string // what the file lacks, each with a hint
	ending catalog.Ending
}

type emitFunc = func(*recording.Operation)

var formats = []format{
	{source: recording.HAR, name: "HAR", detect: har.Detect, read: readHAR},
	{source: pcapfile.Source, name: "pcap, pcapng", detect: pcapfile.Detect, read: readPackets},
	{source: gorfile.Source, name: "GoReplay", detect: gorfile.Detect, read: readGoReplay},
}

func readHAR(ctx context.Context, f *trafficFile, limits recording.Limits, emit emitFunc) (fileReport, error) {
	report, err := har.Read(ctx, f.content, f.reopen, httpmsg.Limits(limits), f.budget, emit)
	ending := catalog.Ending{SetAside: report.SetAside, Sanitized: report.Sanitized}
	return fileReport{notes: report.Warnings, ending: ending}, err
}

func readPackets(ctx context.Context, f *trafficFile, limits recording.Limits, emit emitFunc) (fileReport, error) {
	opts := reassembly.Options{Protocols: protocols.All, Limits: limits, Budget: f.budget}
	if f.port != 0 {
		opts.Inbound = func(server netip.AddrPort, _ bool) bool { return server.Port() == f.port }
	}
	report, err := pcapfile.Read(ctx, f.content, opts, emit)
	return fileReport{notes: report.Warnings, ending: catalog.Ending{Ended: report.Ended}}, err
}

func readGoReplay(ctx context.Context, f *trafficFile, limits recording.Limits, emit emitFunc) (fileReport, error) {
	notes, err := gorfile.Read(ctx, f.content, httpmsg.Limits(limits), f.budget, emit)
	return fileReport{notes: notes}, err
}

// A trafficFile is traffic that another tool captured.
type trafficFile struct {
	format  format
	content *bufio.Reader
	// reopen returns the content from its start. It is nil for a pipe.
	reopen func() (io.Reader, error)
	budget *spool.Budget // of the recording that it goes into
	port   uint16        // the service's, if it was given
}

const detectSize = 512

// openFile detects a file's format from its content, which may be gzipped. The name cannot be used: standard input has
// none, and tcpdump's files can have any extension.
func openFile(file io.Reader) (*trafficFile, error) {
	f := new(trafficFile)
	if seeker, ok := file.(io.Seeker); ok {
		if origin, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			f.reopen = func() (io.Reader, error) {
				if _, err := seeker.Seek(origin, io.SeekStart); err != nil {
					return nil, err
				}
				return decompressed(file)
			}
		}
	}
	var err error
	if f.content, err = decompressed(file); err != nil {
		return nil, err
	}
	start, err := f.content.Peek(detectSize)
	if len(start) == 0 {
		if errors.Is(err, io.EOF) {
			err = errors.New("the file is empty")
		}
		return nil, err
	}
	var names []string
	for _, candidate := range formats {
		if candidate.detect(start) {
			f.format = candidate
			return f, nil
		}
		names = append(names, candidate.name)
	}
	return nil, fmt.Errorf("its content is in no format that can be imported (%s)", strings.Join(names, ", "))
}

// isGzip reports whether package gzip accepts the fixed part of a header. It consumes nothing.
func isGzip(in *bufio.Reader) bool {
	const headerSize = 10
	header, err := in.Peek(headerSize)
	if err != nil {
		return false
	}
	_, err = gzip.NewReader(bytes.NewReader(header))
	return !errors.Is(err, gzip.ErrHeader)
}

func decompressed(file io.Reader) (*bufio.Reader, error) {
	const size = 256 << 10
	in := bufio.NewReaderSize(file, size)
	if !isGzip(in) {
		return in, nil
	}
	plain, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	return bufio.NewReaderSize(plain, size), nil
}
