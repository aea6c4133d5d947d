package credential

import (
	"testing"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/fresh"
	"github.com/reprise/reprise/internal/traffic/proto"
)

type statement struct {
	proto.Statement
	writes bool
}

func (s statement) MayWrite() bool { return s.writes }

// A read that has a hash lasts from 10 to 20 ms. A statement that sends that hash ends after it.
func TestAHashThatIsReadBeforeItsWriteHasEnded(t *testing.T) {
	const fingerprint = "23082a95da1a4e34a85a97bf"
	call := func(seq int, start, end int64, writes bool, seal string) *recording.Operation {
		return &recording.Operation{
			Seq:       seq,
			Direction: recording.Out,
			Start:     time.UnixMilli(start),
			Duration:  time.Duration(end-start) * time.Millisecond,
			Exchange:  statement{writes: writes},
			Secrets:   []secret.Info{{Label: "cred1", Kind: secret.Stored, Fingerprint: fingerprint, Sealed: seal}},
		}
	}
	for name, c := range map[string]struct {
		sender *recording.Operation
		madeIt bool
	}{
		"a write that began before it": {call(2, 9, 30, true, ""), true},
		"a write that began after it":  {call(2, 21, 30, true, ""), false},
		"another read":                 {call(2, 9, 30, false, ""), false},
	} {
		source := NewSource("id", nil, fresh.NewTable())
		source.Survey(call(1, 10, 20, false, "sealed"), nil)
		source.Survey(c.sender, nil)
		_, preexisting := source.Recorded(fingerprint)
		if made := source.MadeIn(fingerprint, 2); made != c.madeIt || preexisting == c.madeIt {
			t.Errorf("%s: it made the hash: %v; the hash was there before: %v", name, made, preexisting)
		}
	}
}
