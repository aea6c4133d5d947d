package har

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text/textfile"
)

// Detect reports whether a file that starts with these bytes may be HAR.
func Detect(start []byte) bool {
	text, _ := textfile.Decode(start)
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// Read emits a HAR file's entries as operations, in the order in which they began.
//
// again, if it is not nil, gives the file from its start once more. The order is then
// learnt first, and only entries that come before their turn are held in memory.
// Otherwise entries are put in order within a window of bounded size.
func Read(ctx context.Context, in io.Reader, again func() (io.Reader, error), limits httpmsg.Limits, emit func(*recording.Operation)) (notes []string, err error) {
	var sorter sorter = &window{emit: emit, limit: windowBytes}
	if again != nil {
		if sorter, err = learnOrder(ctx, in, emit); err == nil {
			in, err = again()
		}
		if err != nil {
			return nil, err
		}
	}
	c := converter{limits: limits, connections: map[string]int64{}}
	err = entries(ctx, in, func(index int, e *entry) error {
		at, err := parseTime(e.Started)
		if err != nil {
			return err
		}
		return sorter.add(index, c.operation(e, at))
	})
	if err == nil {
		err = sorter.end()
	}
	if err != nil {
		return nil, err
	}
	if c.missing > 0 {
		notes = append(notes, fmt.Sprintf("the file lacks the bodies of %d of its messages, which replay cannot judge\nhint: save the HAR with content, and with the browser's cache turned off", c.missing))
	}
	return notes, nil
}

// parseTime reads ISO 8601 as tools write it. Entries with no time keep the file's order.
func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Unix(0, 0), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateTime} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New(`"startedDateTime" is not a time such as 2024-05-01T12:00:00.000Z`)
}

var errNoEntries = errors.New(`it is JSON but not HAR, which has a list under "log"."entries"`)

// entries decodes each member of log.entries in turn, and checks that the rest of the file is JSON.
func entries[T any](ctx context.Context, in io.Reader, visit func(index int, e *T) error) error {
	dec := jsontext.NewDecoder(textfile.NewReader(in), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	found, index := false, 0
	err := member(dec, "log", func() error {
		return member(dec, "entries", func() error {
			if dec.PeekKind() != '[' {
				return dec.SkipValue()
			}
			found = true
			_, err := dec.ReadToken()
			for ; err == nil && dec.PeekKind() != ']'; index++ {
				var e T
				if err = json.UnmarshalDecode(dec, &e); err == nil {
					err = visit(index, &e)
				}
				if err != nil {
					return fmt.Errorf("entry %d: %w", index+1, withoutContent(err))
				}
				err = ctx.Err()
			}
			if err == nil {
				_, err = dec.ReadToken()
			}
			return err
		})
	})
	if err != nil {
		return withoutContent(err)
	}
	if _, err := dec.ReadToken(); !found {
		return errNoEntries
	} else if !errors.Is(err, io.EOF) {
		return errors.New("something follows the end of the HAR")
	}
	return nil
}

// member reads a value, and calls read for the named member if it is an object.
func member(dec *jsontext.Decoder, name string, read func() error) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	for {
		token, err := dec.ReadToken()
		switch {
		case err != nil, token.Kind() == '}':
			return err
		case token.Kind() == '{':
		case token.String() == name:
			err = read()
		default:
			err = dec.SkipValue()
		}
		if err != nil {
			return err
		}
	}
}

// withoutContent rewords the JSON library's errors, which can quote what has not been redacted.
func withoutContent(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut off")
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("invalid JSON at byte %d", e.ByteOffset)
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("%s is not of the type that HAR gives it", e.JSONPointer)
	}
	return err
}
