package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// Model is a provider of language models.
type Model struct {
	API       string // "openai" or "anthropic"; by default the provider's name
	URL       string // the base URL, as the provider's own SDK takes it
	Env       string // the variable that holds the key, if one is needed
	Model     string // for a rule that names none
	MaxTokens int
	Default   bool
	// MaxCompletionTokens is in place of MaxTokens, for a server with OpenAI's API that wants the limit by that name.
	MaxCompletionTokens int
}

const (
	apiOpenAI    = "openai"
	apiAnthropic = "anthropic"

	openAIURL = "https://api.openai.com/v1"
)

func (h *Host) checkModels() error {
	given := h.Models
	defaults := 0
	h.Models = map[string]Model{}
	for name, m := range given {
		name = strings.ToLower(name)
		m.API = strings.ToLower(cmp.Or(m.API, name))
		base, known := map[string]string{apiOpenAI: openAIURL, apiAnthropic: "https://api.anthropic.com"}[m.API]
		// Only OpenAI and Anthropic get a default URL. Another provider's key must not be sent to them by omission.
		if m.URL == "" && name == m.API {
			m.URL = base
		}
		u, err := url.Parse(m.URL)
		if m.Default {
			defaults++
		}
		switch {
		case !known:
			return fmt.Errorf(`models.%s needs api = "openai" or api = "anthropic"`, name)
		case err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https":
			return fmt.Errorf("models.%s needs a url such as %q", name, base)
		case m.MaxTokens < 0 || m.MaxCompletionTokens < 0:
			return fmt.Errorf("models.%s has a negative limit on tokens", name)
		case m.MaxCompletionTokens > 0 && m.API == apiAnthropic:
			return fmt.Errorf("models.%s has max_completion_tokens, which the anthropic API lacks; write max_tokens", name)
		case m.MaxCompletionTokens > 0 && m.MaxTokens > 0:
			return fmt.Errorf("models.%s has both max_tokens and max_completion_tokens; keep the one that its server takes",
				name)
		case defaults > 1:
			return fmt.Errorf("only one provider under models can be the default")
		}
		h.secret(m.Env)
		m.URL = strings.TrimRight(m.URL, "/")
		h.Models[name] = m
	}
	return nil
}

// provider picks the provider for a model id, and returns the id as that provider knows it.
func (h *Host) provider(id string) (name, model string, err error) {
	names := slices.Sorted(maps.Keys(h.Models))
	permitted := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !h.permits.allows(bytecode.MayModel, func(scope string) bool { return strings.EqualFold(scope, name) })
	})
	among := func(names []string, is func(Model) bool) string {
		if i := slices.IndexFunc(names, func(name string) bool { return is(h.Models[name]) }); i >= 0 {
			return names[i]
		}
		return ""
	}
	serves := func(m Model) bool { return id != "" && m.Model == id }
	isDefault := func(m Model) bool { return m.Default }
	if prefix, rest, ok := strings.Cut(id, ":"); ok && slices.Contains(names, strings.ToLower(prefix)) {
		name = strings.ToLower(prefix)
		id = rest
	} else {
		name = cmp.Or(among(permitted, serves), among(names, serves), among(permitted, isDefault))
		if name == "" && len(permitted) == 1 {
			name = permitted[0]
		}
	}
	switch {
	case len(names) == 0:
		return "", "", failure("No language model is set up: add a [models.NAME] table to reprise.toml")
	case len(permitted) == 0:
		return "", "", denied("the rule may call none of the providers in reprise.toml (%s)", strings.Join(names, ", "))
	case name == "":
		return "", "", failure(
			`Several providers could answer: write the model as "PROVIDER:ID", or give one default = true in reprise.toml`)
	case !slices.Contains(permitted, name):
		return "", "", denied("the rule may not call language models via %q", name)
	case cmp.Or(id, h.Models[name].Model) == "":
		return "", "", failure("The rule names no model, and nor does models.%s in reprise.toml", name)
	}
	return name, cmp.Or(id, h.Models[name].Model), nil
}

const jsonInstruction = "Reply with one JSON value and nothing else."

func (h *Host) askModel(ctx context.Context, args value.Value) (value.Value, error) {
	name, id, err := h.provider(args.Field("model").Text())
	if err != nil {
		return value.Value{}, err
	}
	m := h.Models[name]
	key := strings.TrimSpace(os.Getenv(m.Env))
	if m.Env != "" && len(key) < redact.ShortestCredential {
		return value.Value{}, failure("The key for %s is missing: %s, or leave env out if it needs no key",
			name, missingSecret(m.Env))
	}
	response, err := h.exchangeWithRetries(ctx, m.request(id, key, args.Field("prompt"), args.Field("json").Bool()))
	if err != nil {
		return value.Value{}, failure("Asking %s failed: %v", name, err)
	}
	body, err := value.Parse(response.Body.Data)
	message := errorMessage(body)
	switch {
	case response.Status != http.StatusOK:
		if err != nil {
			message = plainMessage(response.Body.Data)
		}
		message = cmp.Or(h.quote(message, key), http.StatusText(response.Status), "it gave no message")
		return value.Value{}, failure("Asking %s failed with HTTP %d: %s", name, response.Status, message)
	case err != nil:
		return value.Value{}, failure("The answer of %s is not JSON; check its url", name)
	}
	reply := m.readReply(body)
	fault := m.fault(reply)
	if fault == "" {
		return value.Text(reply.text), nil
	}
	message = h.quote(cmp.Or(reply.refusal, message), key)
	if message != "" {
		fault += "; " + name + " says: " + message
	}
	return value.Value{}, failure("The model gave no whole reply: %s", fault)
}

func (m Model) request(id, key string, prompt value.Value, wantsJSON bool) *httpmsg.Request {
	message := func(role string, content value.Value) value.Value {
		return value.Record(value.Field{Key: "role", Value: value.Text(role)}, value.Field{Key: "content", Value: content})
	}
	req := &httpmsg.Request{Method: http.MethodPost}
	req.Header = httpmsg.Header{{Name: "Content-Type", Value: "application/json"}}
	messages := []value.Value{message("user", prompt)}
	body := value.Record(value.Field{Key: "model", Value: value.Text(id)})
	keyHeader := httpmsg.Field{Name: "Authorization", Value: "Bearer " + key}
	if m.API == apiAnthropic {
		req.URL = strings.TrimSuffix(m.URL, "/v1") + "/v1/messages"
		keyHeader = httpmsg.Field{Name: "X-Api-Key", Value: key}
		req.Header = append(req.Header, httpmsg.Field{Name: "Anthropic-Version", Value: "2023-06-01"})
		body = body.With("max_tokens", value.Int(int64(cmp.Or(m.MaxTokens, 4096))))
		if wantsJSON {
			body = body.With("system", value.Text(jsonInstruction))
		}
	} else {
		req.URL = m.URL + "/chat/completions"
		// OpenAI has renamed this member; the servers that copy its API mostly have not.
		switch limit := int64(cmp.Or(m.MaxCompletionTokens, m.MaxTokens)); {
		case limit == 0:
		case m.MaxCompletionTokens > 0 || m.URL == openAIURL:
			body = body.With("max_completion_tokens", value.Int(limit))
		default:
			body = body.With("max_tokens", value.Int(limit))
		}
		if wantsJSON {
			messages = slices.Insert(messages, 0, message("system", value.Text(jsonInstruction)))
		}
	}
	if key != "" {
		req.Header = append(req.Header, keyHeader)
	}
	req.Body.Data = value.AppendJSON(nil, body.With("messages", value.List(messages)))
	return req
}
