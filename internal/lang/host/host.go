// Package host performs a rule's effects, live. It enforces the rule's permissions. It adds credentials after the
// tape has seen a request, and removes them from the result, so that neither the rule nor its journal contains
// them. Start at [New].
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
)

// Settings says what a rule's effects can reach.
type Settings struct {
	Dir         string // absolute; relative paths start here
	Credentials []Credential
	Models      map[string]Model
	Services    map[string]func(ctx context.Context, request []byte) ([]byte, error)
	Protected   []string // no rule may write at or under these paths
	// Note, if set, is told once of each thing that was skipped in a file. Only its first line is free of cells' text.
	Note func(note string)

	ResponseBytes int64         // default 64 MiB
	Timeout       time.Duration // default 30 s
	Now           func() time.Time
}

// Host answers the effects of one rule. It is safe for concurrent use.
type Host struct {
	Settings
	permits     Permits
	credentials []boundCredential
	secrets     *redact.Redactor // nil if there are none
	client      *http.Client
	frames      map[string]*tape.Frame
	noted       notes
}

type handler func(ctx context.Context, args value.Value) (value.Value, error)

// New returns the host of the rule with this header. It reads the credentials from the environment.
func New(header rule.Header, s Settings) (*Host, error) {
	if s.ResponseBytes < 0 || s.Timeout < 0 {
		return nil, errors.New("a limit cannot be negative")
	}
	if 0 < s.Timeout && s.Timeout < time.Millisecond {
		return nil, errors.New(`limits.effect_timeout is under a millisecond; write it with its unit, as "30s"`)
	}
	s.ResponseBytes = cmp.Or(s.ResponseBytes, 64<<20)
	s.Timeout = cmp.Or(s.Timeout, 30*time.Second)
	if s.Now == nil {
		s.Now = time.Now
	}
	h := &Host{Settings: s, permits: PermitsOf(header), frames: map[string]*tape.Frame{}}
	if err := errors.Join(h.bindCredentials(), h.checkModels(), h.keyServices()); err != nil {
		return nil, err
	}
	h.client = &http.Client{Transport: credentialTransport{h}, CheckRedirect: h.checkRedirect}
	for ability, ops := range map[string]map[string]handler{
		vm.AbilityHTTP: {vm.OpRequest: h.request},
		vm.AbilityFile: {
			vm.OpReadText: h.readText, vm.OpReadJSON: h.readJSON, vm.OpReadCSV: h.readCSV,
			vm.OpWrite: h.write, vm.OpAppend: h.appendTo,
			vm.OpExists: h.exists, vm.OpInfo: h.info, vm.OpList: h.list, vm.OpFind: h.find,
		},
		vm.AbilityClock:      {vm.OpNow: h.now, vm.OpToday: h.today},
		vm.AbilityRandom:     {vm.OpDraw: h.draw},
		vm.AbilityModel:      {vm.OpAsk: h.askModel},
		vm.AbilityService:    {vm.OpCall: h.callService},
		vm.AbilityCheckpoint: {vm.OpAnswer: pause},
	} {
		var list []tape.Op
		for name, f := range ops {
			list = append(list, tape.Op{Name: name, Handler: h.handle(ability, name, f)})
		}
		h.frames[ability] = tape.NewFrame(ability, list...)
	}
	return h, nil
}

// Frame returns the live frame of an ability, or nil.
func (h *Host) Frame(ability string) *tape.Frame { return h.frames[ability] }

// IsWrite reports whether an effect may change the outside.
func IsWrite(ability, op string, args value.Value) bool {
	return ability == vm.AbilityService ||
		ability == vm.AbilityHTTP && args.Field("method").Text() != http.MethodGet ||
		ability == vm.AbilityFile && (op == vm.OpWrite || op == vm.OpAppend)
}

type beforeWriteKey struct{}

// BeforeWrite returns a context in which f is called before each write effect
// that is permitted. If f fails, the effect does not happen.
func BeforeWrite(ctx context.Context, f func(ability, op string) error) context.Context {
	return context.WithValue(ctx, beforeWriteKey{}, f)
}

func (h *Host) handle(ability, op string, f handler) tape.Handler {
	call := func(ctx context.Context, text tape.Value) (tape.Value, error) {
		args, err := value.ParseString(text.String())
		if err != nil {
			return tape.Value{}, err
		}
		if err := h.permits.Check(ability, op, args); err != nil {
			return tape.Value{}, err
		}
		if before, ok := ctx.Value(beforeWriteKey{}).(func(string, string) error); ok && IsWrite(ability, op, args) {
			if err := before(ability, op); err != nil {
				return tape.Value{}, err
			}
		}
		result, err := f(ctx, args)
		if err != nil {
			return tape.Value{}, err
		}
		return tape.JSONString(value.AsString(value.Marshal(h.withoutSecrets(result))))
	}
	return func(ctx context.Context, args tape.Value) (tape.Value, error) {
		result, err := call(ctx, args)
		if err != nil {
			return result, errors.New(h.scrub(err.Error()))
		}
		return result, nil
	}
}

// failure makes an error that a rule can read. By the language's convention its text starts with a capital.
func failure(format string, args ...any) error { return fmt.Errorf(format, args...) }

func (h *Host) tooLarge(what string) error {
	return failure("%s is larger than %d bytes (limits.response_bytes)", what, h.ResponseBytes)
}

func (h *Host) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, h.Timeout, fmt.Errorf("no answer within %v (limits.effect_timeout)", h.Timeout))
}

func pause(context.Context, value.Value) (value.Value, error) { return value.Value{}, nil }

func (h *Host) keyServices() error {
	given := h.Services
	h.Services = make(map[string]func(context.Context, []byte) ([]byte, error), len(given))
	for name, service := range given {
		key := serviceKey(name)
		if key == "" || h.Services[key] != nil {
			return fmt.Errorf("the service name %q is empty, or the same as another", name)
		}
		h.Services[key] = service
	}
	return nil
}

// serviceKey returns the key of a service's name in lower case. syntax.Key alone keeps the case of "FraudCheck".
func serviceKey(name string) string {
	if words := strings.Fields(name); len(words) > 0 {
		return strings.ToLower(syntax.Key(words))
	}
	return ""
}

func (h *Host) callService(ctx context.Context, args value.Value) (value.Value, error) {
	name := args.Field("name").Text()
	service := h.Services[serviceKey(name)]
	if service == nil {
		return value.Value{}, failure(
			"No handler is registered for the %s service: a Go program that runs the rule has to register one", name)
	}
	ctx, cancel := h.withTimeout(ctx)
	defer cancel()
	answer, err := service(ctx, value.Marshal(args.Field("request")))
	if err != nil {
		return value.Value{}, err
	}
	if int64(len(answer)) > h.ResponseBytes {
		return value.Value{}, h.tooLarge("The answer of the " + name + " service")
	}
	v, err := value.ParsePacked(string(answer), h.withoutSecrets)
	if err != nil {
		return v, failure("The answer of the %s service is %v", name, err)
	}
	return v, nil
}
