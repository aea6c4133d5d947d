package ledger

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/reprise/reprise/internal/durable"
)

// The file PATH.hint holds a recent seekPoint, so that a new process can append without counting all the lines.
// hintEvery is how many bytes the log grows between two updates of it.
const hintEvery = 256 << 10

// hintLayout is the text of a seekPoint, before its checksum. A store's head mark has the same text, with offset 0.
const hintLayout = "reprise-hint 1 %020d %020d %s"

func (p seekPoint) encode() []byte {
	text := fmt.Appendf(nil, hintLayout, p.offset, p.head.Line, p.head.Hash)
	return fmt.Appendf(text, " %08x\n", crc32.ChecksumIEEE(text))
}

// readHint returns the zero seekPoint if the hint file is absent or damaged.
func readHint(logPath string) seekPoint {
	text, err := os.ReadFile(logPath + ".hint")
	if err != nil {
		return seekPoint{}
	}
	return parseSeekPoint(text)
}

// parseSeekPoint returns the zero seekPoint if text is damaged.
func parseSeekPoint(text []byte) seekPoint {
	var p seekPoint
	var hash string
	if _, err := fmt.Sscanf(string(text), hintLayout, &p.offset, &p.head.Line, &hash); err != nil {
		return seekPoint{}
	}
	if p.head.Hash.UnmarshalText([]byte(hash)) != nil || !bytes.Equal(p.encode(), text) {
		return seekPoint{}
	}
	return p
}

// writeHint neither syncs nor reports failure: a hint is checked before it is used.
func writeHint(logPath string, p seekPoint) {
	f, err := durable.OpenFile(logPath+".hint", os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return
	}
	defer f.Close()
	text := p.encode()
	if _, err := f.WriteAt(text, 0); err == nil {
		_ = f.Truncate(int64(len(text)))
	}
}
