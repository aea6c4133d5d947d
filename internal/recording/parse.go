package recording

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

type parser struct {
	decoder value.Decoder
	arena   value.Arena
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// Parse parses a line, and reads and verifies its attachments. The operation's strings share the line's memory, so
// clone one that is kept for long.
func (r *Recording) Parse(line Line) (*Operation, error) {
	op, err := r.parse(line.Text)
	if err == nil && op.Seq != line.Seq {
		err = damaged(fmt.Errorf("its seq is %d", op.Seq))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: operation %d: %w", r.Path, line.Seq, err)
	}
	return op, nil
}

func (r *Recording) parse(text string) (*Operation, error) {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.arena.Reset()
	v, err := p.decoder.DecodeString(text, &p.arena)
	if err != nil {
		return nil, damaged(err)
	}
	op, err := operationFrom(v, r.parseExchange)
	if err != nil {
		return nil, damaged(err)
	}
	if _, opaque := op.Exchange.(Opaque); !opaque && !v.Field("attachments").IsNil() {
		err = r.fetchParts(op, text)
	}
	return op, err
}

func operationFrom(entry value.Value, parseExchange ParseFunc) (*Operation, error) {
	ability := entry.Field("ability").Text()
	opName := entry.Field("op").Text()
	args, hasArgs := entry.Get("args")
	if ability == "" || opName == "" || !hasArgs {
		return nil, errors.New(`an operation needs "ability", "op" and "args"`)
	}
	result := entry.Field("result")
	op, err := parseExchange(ability, opName, args, result)
	unknown := errors.Is(err, ErrUnknownKind)
	if unknown {
		op, err = NewOpaque(ability, opName, args, result)
	}
	if err != nil {
		return nil, err
	}
	if err := op.readEnvelope(entry); err != nil {
		return nil, err
	}
	if unknown {
		op.State = Unsupported
		op.Reason = fmt.Sprintf("this version of reprise cannot read the ability %.40q (op %.40q); upgrade reprise",
			ability, opName)
	}
	return op, op.check()
}

// readEnvelope sets the fields that operations of every protocol have.
func (op *Operation) readEnvelope(entry value.Value) error {
	const wantNumbers = 4
	numbers := 0
	number := func(member value.Value) int64 {
		n, ok := member.Int64()
		if ok {
			numbers++
		}
		return n
	}
	for i, key := range entry.Keys() {
		member := entry.At(i)
		switch key {
		case "error":
			op.Reason = member.Field("message").Text()
		case "reason":
			op.Reason = member.Text()
		case "connection":
			op.Connection = number(member)
		case "destination":
			op.Destination = member.Text()
		case "direction":
			op.Direction = Direction(member.Text())
		case "duration_us":
			op.Duration = time.Duration(number(member)) * time.Microsecond
		case "secrets":
			op.Secrets = secretsFrom(member)
		case "seq":
			op.Seq = int(number(member))
		case "start_us":
			op.Start = time.UnixMicro(number(member))
		case "state":
			op.State = State(member.Text())
		}
	}
	if numbers != wantNumbers {
		return errors.New(`an operation needs "connection", "duration_us", "seq" and "start_us"`)
	}
	return nil
}

// fetchParts loads the parts of op that are stored as attachments. It makes the same checks as [tape.Entry.Fetch],
// without making several copies of each part as JSON.
func (r *Recording) fetchParts(op *Operation, line string) error {
	entry, err := tape.ParseEntry([]byte(line))
	if err != nil {
		return damaged(err)
	}
	parts := op.Exchange.AppendParts(nil)
	for _, a := range entry.Attachments {
		i := slices.IndexFunc(parts, func(p Part) bool { return p.Path == a.Path })
		if i < 0 || len(*parts[i].Data) != 0 || a.Form != formText && a.Form != formBase64 {
			return damaged(errors.New("an attachment is not in the place of a body"))
		}
		data, err := r.readAttachment(a.SHA256)
		if err != nil {
			return err
		}
		if int64(len(data)) != a.Size || sha256.Sum256(data) != a.SHA256 {
			return damaged(fmt.Errorf("attachment %s does not match its size and hash", Digest(a.SHA256)))
		}
		*parts[i].Data = data
	}
	return nil
}

func (r *Recording) readAttachment(sum [sha256.Size]byte) ([]byte, error) {
	data, err := os.ReadFile(AttachmentPath(r.Path, sum))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(fmt.Errorf("attachment %s is missing", Digest(sum)))
	}
	return data, err
}

// Entry returns a line as a tape entry, with its attachments fetched and checked.
func (r *Recording) Entry(line Line) (tape.Entry, error) {
	entry, err := tape.ParseEntry([]byte(line.Text))
	if err == nil {
		err = entry.Fetch(r.readAttachment)
	}
	if err != nil {
		return tape.Entry{}, fmt.Errorf("%s: operation %d: %w", r.Path, line.Seq, err)
	}
	return entry, nil
}
