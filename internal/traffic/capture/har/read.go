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

// Read emits a HAR file's entries as operations, in the order in which they began. It sets aside
// those that no server answered.
//
// reopen, if it is not nil, returns the file from its start. Read then finds the order in a first pass, and holds in
// memory only the entries that come early. Otherwise it sorts the entries within a window of bounded size.
// Large bodies are spooled, unless budget is nil.
func Read(
	ctx context.Context, in io.Reader, reopen func() (io.Reader, error), limits httpmsg.Limits,
	budget *spool.Budget, emit func(*recording.Operation),
) (_ Report, err error) {
	var sorter sorter = &window{emit: emit, limit: windowBytes}
	if reopen != nil {
		if sorter, err = readOrder(ctx, in, emit); err == nil {
			in, err = reopen()
		}
		if err != nil {
			return Report{}, err
		}
	}
	c := converter{limits: limits, budget: budget, connections: map[string]int64{}}
	err = entries(ctx, in, &c.creator, func(index int, e *entry) error {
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
		return Report{}, err
	}
	return c.report(), nil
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

// entries decodes each member of log.entries in turn, and checks that the rest of the file is JSON. It sets
// creator to log.creator.name, which browsers write before the entries.
func entries[T any](ctx context.Context, in io.Reader, creator *string, visit func(index int, e *T) error) error {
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
	readName := func() error { return json.UnmarshalDecode(dec, (*looseString)(creator)) }
	readCreator := func() error { return members(dec, readers{"name": readName}) }
	readLog := func() error { return members(dec, readers{"creator": readCreator, "entries": readList}) }
	if err := members(dec, readers{"log": readLog}); err != nil {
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

// readers has a function that consumes the value of each member that is wanted.
type readers map[string]func() error

// members consumes the next value. If that is an object, it skips the members that have no reader.
func members(dec *jsontext.Decoder, read readers) error {
	if dec.PeekKind() != '{' {
		return dec.SkipValue()
	}
	for {
		token, err := dec.ReadToken()
		switch {
		case err != nil, token.Kind() == '}':
			return err
		case token.Kind() == '{':
		case read[token.String()] != nil:
			err = read[token.String()]()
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
