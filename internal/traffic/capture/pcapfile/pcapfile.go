// Package pcapfile reads the traffic in pcap and pcapng files. Start with [Read].
package pcapfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/capture/reassembly"
)

// Source is the source of a recording made from a capture file.
const Source recording.Source = "pcap"

// maxTime is the first time that RFC 3339 cannot spell. Only a damaged packet claims to be that late.
var maxTime = time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Report describes a capture file that has been read.
type Report struct {
	Warnings []string  // one, with a hint, for each kind of data that the capture lacks
	Ended    time.Time // the latest time of any packet; zero if none has a usable time
}

// Read passes the operations in a capture file to emit. If the file is truncated or damaged, it emits the operations
// before that point.
func Read(
	ctx context.Context, r *bufio.Reader, opts reassembly.Options, emit func(*recording.Operation),
) (Report, error) {
	file, err := open(r)
	if err != nil {
		return Report{}, err
	}
	var (
		assembler = reassembly.New(opts, emit)
		seen      = packetCounts{unknownLinks: map[packet.Link]int{}}
		segment   packet.Segment
		f         frame
		last      time.Time // of a TCP segment
		ended     time.Time
		warnings  []string
	)
	for ; ; seen.packets++ {
		if seen.packets%1024 == 0 && ctx.Err() != nil {
			return Report{}, ctx.Err()
		}
		if err = file.next(&f); err != nil {
			break
		}
		if f.time.After(ended) && f.time.Unix() > 0 && f.time.Before(maxTime) {
			ended = f.time
		}
		if err := packet.Parse(&segment, f.link, f.data, f.uncaptured); err != nil {
			seen.skip(f.link, err)
			continue
		}
		seen.segments++
		last = f.time
		assembler.Add(&segment, f.time, reassembly.Wire)
	}
	// After a wrong gzip checksum, say, any of what was read may be wrong.
	if err := file.input.err; err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return Report{}, err
	}
	var loss string
	if file.dropped() > 0 {
		loss = "the capture dropped packets"
	}
	switch whole := text.Count(seen.packets, "whole packet"); {
	case errors.Is(err, io.EOF):
	case errors.Is(err, io.ErrUnexpectedEOF):
		warnings = append(warnings, "the file is cut off after "+whole+"; what it holds was read\n"+
			"hint: stop tcpdump with Ctrl-C, and copy the file only after that")
	default:
		loss = "the file is damaged after " + whole
		warnings = append(warnings, fmt.Sprintf("the file is damaged after %s, and the rest was not read: %v\n"+
			"hint: copy it again, in binary mode", whole, err))
	}
	report := assembler.Close("the capture ended")
	if loss != "" && seen.segments > 0 {
		assembler.EmitLoss(loss, last)
	}
	return Report{Warnings: append(warnings, seen.warnings(report, file.dropped())...), Ended: ended}, nil
}

// packetCounts counts a file's packets by whether they could be used.
type packetCounts struct {
	packets, segments int
	cut, fragments    int
	unknownLinks      map[packet.Link]int
}

func (t *packetCounts) skip(link packet.Link, why error) {
	switch {
	case errors.Is(why, packet.ErrLink):
		t.unknownLinks[link]++
	case errors.Is(why, packet.ErrCut):
		t.cut++
	case errors.Is(why, packet.ErrFragment):
		t.fragments++
	}
}

func (t *packetCounts) warnings(r reassembly.Report, dropped int) (list []string) {
	warn := func(n int, noun, format, hint string) {
		if n > 0 {
			list = append(list, fmt.Sprintf(format, text.Count(n, noun))+"\nhint: "+hint)
		}
	}
	const biggerBuffer = "give tcpdump a larger buffer (-B 65536) and a narrower filter, " +
		"and check that it reports 0 packets dropped"
	for _, link := range slices.Sorted(maps.Keys(t.unknownLinks)) {
		warn(t.unknownLinks[link], "packet", fmt.Sprintf("link type %d cannot be read (%%s)", link),
			"capture on an Ethernet, loopback or raw IP interface, or with tcpdump -i any")
	}
	if t.segments+t.cut+len(t.unknownLinks) == 0 {
		warn(t.packets, "packet", "the file has %s and no TCP",
			"check tcpdump's filter; for a tunnel or an overlay network, capture inside it")
	}
	warn(t.cut+r.Cut, "packet", "the snap length cut %s short", "capture whole packets, with tcpdump -s 0")
	warn(t.fragments, "IP fragment", "%s could not be used",
		"capture on the service's own host, or lower the sender's MTU")
	warn(dropped, "packet", "the capturing program says that it dropped %s", biggerBuffer)
	warn(r.Lossy, "connection", "packets are missing from %s, leaving a gap", biggerBuffer)
	warn(r.OneSided, "connection", "only one direction of %s was captured",
		"capture both: filter by 'port N', not by 'src port' or 'dst port', "+
			"and use -i any if replies leave by another interface")
	return append(list, r.Unreadable()...)
}
