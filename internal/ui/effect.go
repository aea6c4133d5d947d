package ui

import (
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/render/layout"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// effect is one entry of a tape.
type effect struct {
	Seq, Within  int
	Name, Asked  string
	Tone         layout.Tone
	Answer       string // in brief
	Args, Result *listing
}

func effectOf(e *tape.Entry) *effect {
	const room, brief = 4 << 10, 60
	args, result := []byte(e.Args.String()), []byte(e.Result.String())
	shown := &effect{Seq: e.Seq, Within: e.Within, Name: e.Ability + "." + e.Op, Tone: layout.Info,
		Answer: text.Shorten(string(result), brief), Args: listJSON(args, room), Result: listJSON(result, room)}
	_, shown.Asked, _ = strings.Cut(e.Request(), " ")
	if shown.Asked == "null" || shown.Asked == "{}" {
		shown.Asked = ""
	}
	if e.Err != nil {
		shown.Tone, shown.Answer = layout.Bad, "error: "+text.Shorten(e.Err.Error(), brief)
		shown.Result = listValue(value.Record(value.Field{Key: "error", Value: value.Text(strings.ToValidUTF8(e.Err.Error(), "\ufffd"))}), room)
	} else if e.Ability == httpmsg.Ability && e.Op == httpmsg.Op && len(result) <= mostParsed {
		// A stored body is text or base64 under its coding. The view has it decoded.
		if response, err := httpmsg.ParseResponse(result); err == nil {
			shown.Answer, shown.Result = strconv.Itoa(response.Status), listValue(response.View(httpmsg.Limits{MaxBody: mostParsed}), room)
		}
	}
	return shown
}
