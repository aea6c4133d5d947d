package tape

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/value"
)

const (
	format = 1
	header = `{"format":1,"kind":"tape"}`

	attachmentsSuffix = ".attachments"
	gitAttributes     = ".gitattributes"
)

// Save stores the tape in its full form, which [Load] reads in any process: JSON Lines
// at path, and large parts in the directory path + ".attachments". It makes missing
// directories.
//
// After a failure or a crash, path holds either the old tape or the new one, complete. An opaque
// value is an error that names the entry, and then nothing is written.
func (t *Tape) Save(path string) error {
	if t.auditOnly {
		return ErrAuditOnly
	}
	attachments := map[[sha256.Size]byte][]byte{}
	keep := func(sum [sha256.Size]byte, data []byte) error {
		attachments[sum] = data
		return nil
	}
	text := []byte(header + "\n")
	for _, e := range t.entries {
		err := e.Spill(keep)
		if err == nil {
			text, err = e.AppendJSON(text)
		}
		if err != nil {
			return err
		}
		text = append(text, '\n')
	}
	if err := write(path, text, attachments); err != nil {
		return fmt.Errorf("tape: saving %s: %w", path, err)
	}
	prune(path+attachmentsSuffix, attachments)
	return nil
}

func write(path string, text []byte, attachments map[[sha256.Size]byte][]byte) error {
	if err := durable.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	dir := path + attachmentsSuffix
	if len(attachments) > 0 {
		if err := durable.MkdirAll(dir); err != nil {
			return err
		}
		// Git on Windows would otherwise change line ends, and so hashes.
		if err := durable.WriteFile(filepath.Join(dir, gitAttributes), []byte("* -text\n")); err != nil {
			return err
		}
	}
	for sum, data := range attachments {
		if err := durable.WriteFile(filepath.Join(dir, hex.EncodeToString(sum[:])), data); err != nil {
			return err
		}
	}
	return durable.WriteFile(path, text)
}

// prune removes the attachments that only an earlier tape used. The new tape is complete
// either way, so errors are ignored.
func prune(dir string, used map[[sha256.Size]byte][]byte) {
	files, _ := os.ReadDir(dir)
	left := len(files)
	for _, file := range files {
		sum, isAttachment := parseSum(file.Name())
		if !isAttachment || used[sum] != nil {
			continue
		}
		if os.Remove(filepath.Join(dir, file.Name())) == nil {
			left--
		}
	}
	if left == 1 && os.Remove(filepath.Join(dir, gitAttributes)) == nil {
		_ = os.Remove(dir)
	}
}

// Load reads a tape that [Tape.Save] stored. A damaged line or attachment is an error
// that names it, never a shorter tape. Blank lines, CRLF and a byte-order mark are
// accepted. The error matches [fs.ErrNotExist] only if path itself is missing.
func Load(path string) (*Tape, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err != nil {
		return nil, fmt.Errorf("tape: %w", err)
	}
	t, err := parseFile(string(data), func(sum [sha256.Size]byte) ([]byte, error) {
		return os.ReadFile(filepath.Join(path+attachmentsSuffix, hex.EncodeToString(sum[:])))
	})
	if err != nil {
		// Not wrapped: a missing attachment must not be mistaken for a missing tape.
		return nil, errors.New("tape: " + path + ": " + strings.Replace(err.Error(), "tape: entry", "entry", 1))
	}
	return t, nil
}

func parseFile(text string, get func([sha256.Size]byte) ([]byte, error)) (*Tape, error) {
	entries := make([]Entry, 0, min(strings.Count(text, "\n"), len(text)/32))
	number := 0
	sawHeader := false
	for line := range strings.Lines(text) {
		number++
		var err error
		line = strings.Trim(line, " \t\r\n")
		switch {
		case line == "":
		case !sawHeader:
			sawHeader = true
			err = checkHeader(line)
		default:
			entries = append(entries, Entry{})
			e := &entries[len(entries)-1]
			err = e.parse(line)
			if err == nil {
				err = e.Fetch(get)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if !sawHeader {
		return nil, errors.New("the file is empty; a tape starts with " + header)
	}
	return newTape(entries)
}

func checkHeader(line string) error {
	head, _ := value.Parse([]byte(line))
	kind := head.Field("kind").Text()
	version, ok := wholeNumber(head.Field("format"))
	switch {
	case !ok || version == 0 || kind == "":
		return errors.New("this is not a tape, which starts with " + header)
	case kind != "tape":
		return fmt.Errorf("this is not a tape: its kind is %s", excerpt(strconv.Quote(kind)))
	case version > format:
		return fmt.Errorf("the tape has format %d and this version of reprise reads up to %d; upgrade it",
			version, format)
	}
	return nil
}
