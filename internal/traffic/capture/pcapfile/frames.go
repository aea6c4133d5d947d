package pcapfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/reprise/reprise/internal/traffic/capture/packet"
)

// frame is one captured packet. Its data is valid until the next is read.
type frame struct {
	link       packet.Link
	data       []byte
	uncaptured int
	time       time.Time
}

// frames reads the frames of a pcap or pcapng file.
type frames struct {
	source gopacket.ZeroCopyPacketDataSource
	link   packet.Link // for pcap, which has only one
	input  *limitedReader
	drops  map[int]int // by interface, as pcapng's statistics give them
}

const (
	pcapHeaderSize = 24
	ngPrefixSize   = 12 // a pcapng section's type, length and byte order
)

// Detect reports whether pcapgo recognises a file that starts with these bytes as pcap or pcapng.
func Detect(start []byte) bool {
	// Padding lets a file that is cut off inside its header be recognised, so that Read can say so.
	header := make([]byte, pcapHeaderSize)
	copy(header, start)
	_, err := pcapgo.NewReader(bytes.NewReader(header))
	return err == nil || isPcapng(start)
}

// isPcapng gives pcapgo just enough bytes to reject another format. If it asks for more, it has accepted them.
func isPcapng(start []byte) bool {
	if len(start) < ngPrefixSize {
		return false
	}
	_, err := pcapgo.NewNgReader(bytes.NewReader(start[:ngPrefixSize]), pcapgo.NgReaderOptions{})
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func open(r *bufio.Reader) (*frames, error) {
	file := &frames{input: &limitedReader{r: r, left: maxBlock}, drops: map[int]int{}}
	var err error
	start, _ := r.Peek(ngPrefixSize)
	if isPcapng(start) {
		file.source, err = pcapgo.NewNgReader(file.input, pcapgo.NgReaderOptions{
			WantMixedLinkType: true,
			StatisticsCallback: func(id int, s pcapgo.NgInterfaceStatistics) {
				if s.PacketsDropped != pcapgo.NgNoValue64 {
					file.drops[id] = int(s.PacketsDropped)
				}
			},
		})
	} else {
		var classic *pcapgo.Reader
		if classic, err = pcapgo.NewReader(file.input); err == nil {
			file.source = classic
			file.link = packet.Link(classic.LinkType())
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the capture is cut off inside its header")
	} else if err != nil {
		return nil, fmt.Errorf("the capture's header cannot be read: %w", err)
	}
	return file, nil
}

// next returns io.EOF only at the end of a file that is not truncated.
func (file *frames) next(f *frame) error {
	file.input.left = maxBlock
	data, info, err := file.source.ZeroCopyReadPacketData()
	if errors.Is(err, io.EOF) && (info.CaptureLength > 0 || errors.Is(file.input.err, io.ErrUnexpectedEOF)) {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	f.link = file.link
	f.data = data
	f.uncaptured = max(0, info.Length-len(data))
	if len(info.AncillaryData) > 0 {
		link, _ := info.AncillaryData[0].(layers.LinkType)
		f.link = packet.Link(link)
	}
	// pcapng's simple packets have no time.
	if !info.Timestamp.IsZero() {
		f.time = info.Timestamp
	} else if f.time.IsZero() {
		f.time = time.Unix(0, 0)
	}
	return nil
}

func (file *frames) dropped() (n int) {
	for _, count := range file.drops {
		n += count
	}
	return n
}

// maxBlock bounds what is read for one packet, since a damaged length could
// otherwise pull the rest of the file into memory.
const maxBlock = 32 << 20

// limitedReader is like [io.LimitedReader], but returns an error and not io.EOF at its limit.
type limitedReader struct {
	r    io.Reader
	left int
	err  error // the first from r, which pcapgo may turn into another
}

func (r *limitedReader) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, fmt.Errorf("a block is larger than %d MiB", maxBlock>>20)
	}
	n, err := r.r.Read(p[:min(len(p), r.left)])
	r.left -= n
	r.err = cmp.Or(r.err, err)
	return n, err
}
