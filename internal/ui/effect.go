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
	const (
		room  = 4 << 10 // bytes of each listing
		brief = 60
	)
	args := []byte(e.Args.String())
	result := []byte(e.Result.String())
	shown := &effect{Seq: e.Seq, Within: e.Within, Name: e.Ability + "." + e.Op, Tone: layout.Info,
		Answer: text.Shorten(string(result), brief), Args: listJSON(args, room), Result: listJSON(result, room)}
	_, shown.Asked, _ = strings.Cut(e.Request(), " ")
	if shown.Asked == "null" || shown.Asked == "{}" {
		shown.Asked = ""
	}
	if e.Err != nil {
		shown.Tone = layout.Bad
		shown.Answer = "error: " + text.Shorten(e.Err.Error(), brief)
		message := value.Text(strings.ToValidUTF8(e.Err.Error(), "\ufffd"))
		shown.Result = listValue(value.Record(value.Field{Key: "error", Value: message}), room)
	} else if e.Ability == httpmsg.Ability && e.Op == httpmsg.Op && len(result) <= maxParsed {
		// A stored body may be compressed and in base64. The view has it decoded.
		if response, err := httpmsg.ParseResponse(result); err == nil {
			shown.Answer = strconv.Itoa(response.Status)
			shown.Result = listValue(response.View(httpmsg.Limits{MaxBody: maxParsed}), room)
		}
	}
	return shown
}
