package vm

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/tape"
)

// The abilities that a rule calls, and their ops. docs/formats.md gives each one's arguments and result.
const (
	AbilityHTTP = "http"
	OpRequest   = "request"

	AbilityFile = "file"
	OpReadText  = "read_text"
	OpReadJSON  = "read_json"
	OpReadCSV   = "read_csv"
	OpWrite     = "write"
	OpAppend    = "append"
	OpExists    = "exists"
	OpInfo      = "info"
	OpList      = "list"
	OpFind      = "find"

	AbilityClock = "clock"
	OpNow        = "now"
	OpToday      = "today"

	AbilityRandom = "random"
	OpDraw        = "draw"

	AbilityModel = "model"
	OpAsk        = "ask"

	AbilityService = "service"
	OpCall         = "call"

	// A checkpoint gets its answer from an effect, so that the answer is on the tape. A null answer pauses the run.
	AbilityCheckpoint = "checkpoint"
	OpAnswer          = "answer"
)

func field(key string, v value.Value) value.Field { return value.Field{Key: key, Value: v} }

// effect makes one call to the outside. The rule sees only what the result's JSON decodes to.
func (m *Machine) effect(ability, op string, args ...value.Field) value.Value {
	request := value.Record(args...)
	m.charge(costOfEffect)
	length := m.retainAsJSON(request, m.weighAt(request, -1), effectBytes)
	argsText, err := tape.JSONString(value.AsString(value.AppendJSON(make([]byte, 0, length), request)))
	if err != nil {
		panic(aborted{err})
	}
	var frame *tape.Frame
	if m.Frames != nil {
		frame = m.Frames(ability)
	}
	if frame == nil {
		if ability == AbilityCheckpoint {
			return value.Value{}
		}
		raise("This run has no handler for %s effects", ability)
	}
	result, err := frame.Call(m.ctx, op, argsText)
	if err != nil {
		m.effectFailed(err)
	}
	if !result.IsJSON() {
		panic(aborted{errors.New("the result of " + ability + "." + op + " is not JSON")})
	}
	text := m.reading(result.String())
	m.retain(int64(len(text)))
	v, err := m.decode(text, 1)
	if err != nil {
		m.raiseUndecodable("The result of "+ability+"."+op, err)
	}
	return v
}

func (m *Machine) effectFailed(err error) {
	// A replay that diverges or is stopped has not failed in the rule's own terms, so Try must not catch it.
	_, diverged := errors.AsType[*tape.MismatchError](err)
	if diverged || errors.Is(err, tape.ErrStopped) || errors.Is(err, tape.ErrUnfinished) {
		panic(aborted{err})
	}
	if m.ctx.Err() != nil {
		panic(aborted{context.Cause(m.ctx)})
	}
	message := strings.ToValidUTF8(err.Error(), "\uFFFD")
	m.retain(int64(len(message)))
	panic(raised{message: message})
}

// decode reads JSON from the outside, which may be nested slack levels beyond the limit.
func (m *Machine) decode(text string, slack int) (value.Value, error) {
	m.decoder.Bounded = true
	m.decoder.MaxDepth = m.Limits.Nesting + slack
	m.decoder.MaxMembers = m.Limits.Members()
	if m.Reserve != nil {
		m.reserveExtra(m.decodedBytes(text))
	}
	v, err := m.decoder.DecodeString(text, new(value.Arena))
	if errors.Is(err, value.ErrTooMany) {
		m.outOfMemory()
	} else if err == nil {
		m.allocate(m.weighAt(v, -slack))
	}
	return v, err
}

// outOfRange returns why well-formed JSON could not be decoded, or "" if it is not well formed.
func outOfRange(err error) string {
	for _, cause := range []error{value.ErrTooLarge, value.ErrTooSmall, value.ErrTooPrecise, value.ErrTooDeep} {
		if errors.Is(err, cause) {
			return cause.Error()
		}
	}
	return ""
}

func (m *Machine) raiseUndecodable(what string, err error) {
	if why := outOfRange(err); why != "" {
		raise("%s cannot be used: %s", what, why)
	}
	raise("%s is not valid JSON", what)
}

func (m *Machine) path(v value.Value) value.Field {
	if v.Kind() != value.KindText || v.Len() == 0 {
		raise("A path must be text that is not empty, but this one is %s", describe(v))
	}
	return field("path", v)
}

func onPath(op string) function {
	return one(func(m *Machine, path value.Value) value.Value { return m.readFile(op, m.path(path)) })
}

func (m *Machine) readSheet(path, layout value.Value) value.Value {
	return m.readFile(OpReadCSV, m.path(path), field("layout", layout))
}

func writeTo(op string) function {
	return two(func(m *Machine, path, content value.Value) value.Value {
		return m.effect(AbilityFile, op, m.path(path), field("text", value.Text(m.text(content))))
	})
}

func (m *Machine) findFiles(dir, glob value.Value) value.Value {
	return m.readFile(OpFind, m.path(dir), field("pattern", value.Text(m.strictText(glob))))
}

func clock(op string) function {
	return func(m *Machine, _, _, _ value.Value) value.Value { return m.effect(AbilityClock, op) }
}

// DrawPlaces is how many decimal places a drawn number has, unless it is whole.
const DrawPlaces = 9

// draw narrows the bounds to numbers that can be drawn, so that the handler need not.
func (m *Machine) draw(from, to, whole value.Value) value.Value {
	places := DrawPlaces
	kind := "number"
	if whole.Truthy() {
		places = 0
		kind = "whole number"
	}
	low := value.Round(m.number(from), places, value.Ceiling)
	high := value.Round(m.number(to), places, value.Floor)
	if value.Compare(low, high) > 0 {
		raise("There is no %s to draw between %s and %s", kind, describe(from), describe(to))
	}
	return m.effect(AbilityRandom, OpDraw, field("low", low), field("high", high), field("whole", value.Bool(places == 0)))
}

func (m *Machine) askModel(model, prompt, wantsJSON value.Value) value.Value {
	if prompt.Kind() != value.KindText {
		prompt = value.Text(m.json(prompt))
	}
	reply := m.effect(AbilityModel, OpAsk, field("model", model), field("prompt", prompt),
		field("json", value.Bool(wantsJSON.Truthy())))
	if !wantsJSON.Truthy() {
		return reply
	}
	v, err := m.decode(stripCodeFence(m.strictText(reply)), 0)
	if err != nil {
		m.raiseUndecodable("The model's reply", err)
	}
	return v
}

// stripCodeFence takes a reply out of the Markdown code block that models tend to put JSON in.
func stripCodeFence(reply string) string {
	inside, opened := strings.CutPrefix(ucd.Trim(reply), "```")
	inside, closed := strings.CutSuffix(inside, "```")
	if !opened || !closed {
		return reply
	}
	return strings.TrimPrefix(inside, "json")
}

func (m *Machine) callService(name, request value.Value) value.Value {
	return m.effect(AbilityService, OpCall, field("name", name), field("request", request))
}

func (m *Machine) checkpoint(prompt, asking, contextName value.Value) value.Value {
	text := m.text(prompt)
	answer := m.effect(AbilityCheckpoint, OpAnswer, field("prompt", value.Text(text)), field("asking", asking))
	if answer.IsNil() {
		m.result.Variables = m.shownVariables()
		m.result.Message = text
		m.result.Asking = asking
		m.result.Context = contextName.Text()
		m.result.withPrintsAndChecks = m.current().Op == bytecode.Checkpoint
		m.end(Paused)
	} else if answer.Kind() != value.KindRecord || !slices.Equal(answer.Keys(), textsOf(asking)) {
		panic(aborted{errors.New("the answer to a checkpoint must have exactly the keys " + asking.String())})
	}
	return answer
}

// shownVariables returns the variables that the current checkpoint or pause instruction puts in the output.
func (m *Machine) shownVariables() value.Value {
	in := m.current()
	if in.Op == bytecode.Checkpoint {
		return m.snapshot()
	}
	var fields []value.Field
	for _, register := range in.Operands[4:] {
		fields = append(fields, field(m.artifact.Variables[register].Key, m.registers[register]))
	}
	return m.outputRecord(fields)
}
