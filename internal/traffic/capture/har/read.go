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

	"github.com/reprise/reprise/internal/document"
	"github.com/reprise/reprise/internal/httpmsg"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/text/textfile"
)

// Detect reports whether a file that starts with these bytes may be HAR.
func Detect(start []byte) bool {
	text, _ := textfile.Decode(start)
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
}

// Read emits a HAR file's entries as operations, in the order in which they began.
//
// reopen, if it is not nil, returns the file from its start. Read then finds the order in a first pass, and holds in
// memory only the entries that come early. Otherwise it sorts the entries within a window of bounded size.
// Large bodies are spooled, unless budget is nil.
func Read(
	ctx context.Context, in io.Reader, reopen func() (io.Reader, error), limits httpmsg.Limits,
	budget *spool.Budget, emit func(*recording.Operation),
) (notes []string, err error) {
	var sorter sorter = &window{emit: emit, limit: windowBytes}
	if reopen != nil {
		if sorter, err = readOrder(ctx, in, emit); err == nil {
			in, err = reopen()
		}
		if err != nil {
			return nil, err
		}
	}
	c := converter{limits: limits, budget: budget, connections: map[string]int64{}}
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
	if c.missingBodies > 0 {
		notes = append(notes, fmt.Sprintf("the file lacks the bodies of %d of its messages, "+
			"so a replay cannot compare them\n"+
			"hint: save the HAR with content, and with the browser's cache turned off", c.missingBodies))
	}
	return notes, nil
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateTime,
}

// parseTime reads ISO 8601 as tools write it. Entries with no time keep the file's order.
func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Unix(0, 0), nil
	}
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New(`"startedDateTime" is not a time such as 2024-05-01T12:00:00.000Z`)
}

var errNoEntries = errors.New(`it is JSON but not HAR, which has a list under "log"."entries"`)

// entries decodes each member of log.entries in turn, and checks that the rest of the file is JSON.
func entries[T any](ctx context.Context, in io.Reader, visit func(index int, e *T) error) error {
	dec := jsontext.NewDecoder(textfile.NewReader(in), document.Lenient...)
	found := false
	index := 0
	readList := func() error {
		if dec.PeekKind() != '[' {
			return dec.SkipValue()
		}
		found = true
		if _, err := dec.ReadToken(); err != nil {
			return err
		}
		for ; dec.PeekKind() != ']'; index++ {
			var e T
			err := json.UnmarshalDecode(dec, &e)
			if err == nil {
				err = visit(index, &e)
			}
			if err != nil {
				return fmt.Errorf("entry %d: %w", index+1, withoutContent(err))
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		_, err := dec.ReadToken()
		return err
	}
	readLog := func() error { return member(dec, "entries", readList) }
	if err := member(dec, "log", readLog); err != nil {
		return withoutContent(err)
	}
	if !found {
		return errNoEntries
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the end of the HAR")
	}
	return nil
}

// member consumes the next value. If that is an object, it calls read to consume the member with the given name.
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
