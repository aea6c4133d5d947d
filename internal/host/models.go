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
}

const (
	apiOpenAI    = "openai"
	apiAnthropic = "anthropic"

	openAIURL = "https://api.openai.com/v1"
)

func (h *Host) checkModels() error {
	given, defaults := h.Models, 0
	h.Models = map[string]Model{}
	for name, m := range given {
		name = strings.ToLower(name)
		m.API = strings.ToLower(cmp.Or(m.API, name))
		base, known := map[string]string{apiOpenAI: openAIURL, apiAnthropic: "https://api.anthropic.com"}[m.API]
		// Another provider's key must not go to the API's inventor because its url was forgotten.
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
		case defaults > 1:
			return fmt.Errorf("only one provider under models can be the default")
		}
		h.secret(m.Env)
		m.URL = strings.TrimRight(m.URL, "/")
		h.Models[name] = m
	}
	return nil
}

// provider picks who serves a model id, and returns the id as that provider knows it.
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
	if prefix, rest, ok := strings.Cut(id, ":"); ok && slices.Contains(names, strings.ToLower(prefix)) {
		name, id = strings.ToLower(prefix), rest
	} else if name = cmp.Or(among(permitted, serves), among(names, serves), among(permitted, func(m Model) bool { return m.Default })); name == "" && len(permitted) == 1 {
		name = permitted[0]
	}
	switch {
	case len(names) == 0:
		return "", "", failure("No language model is set up: add a [models.NAME] table to reprise.toml")
	case len(permitted) == 0:
		return "", "", denied("the rule may call none of the providers in reprise.toml (%s)", strings.Join(names, ", "))
	case name == "":
		return "", "", failure(`Several providers could answer: write the model as "PROVIDER:ID", or give one default = true in reprise.toml`)
	case !slices.Contains(permitted, name):
		return "", "", denied("the rule may not call language models via %q", name)
	case cmp.Or(id, h.Models[name].Model) == "":
		return "", "", failure("The rule names no model, and nor does models.%s in reprise.toml", name)
	}
	return name, cmp.Or(id, h.Models[name].Model), nil
}

const jsonInstruction = "Reply with one JSON value and nothing else."

// modelClient follows no redirect, which would take the key along.
var modelClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (h *Host) askModel(ctx context.Context, args value.Value) (value.Value, error) {
	name, id, err := h.provider(args.Field("model").Text())
	if err != nil {
		return value.Value{}, err
	}
	m := h.Models[name]
	key := strings.TrimSpace(os.Getenv(m.Env))
	if m.Env != "" && len(key) < shortestSecret {
		return value.Value{}, failure("The key for %s is missing: %s, or leave env out if it needs no key", name, missingSecret(m.Env))
	}
	response, err := h.exchange(ctx, modelClient, m.request(id, key, args.Field("prompt"), args.Field("json").Bool()))
	if err != nil {
		return value.Value{}, failure("Asking %s failed: %v", name, err)
	}
	body, err := value.Parse(response.Body.Data)
	switch {
	case response.Status != http.StatusOK:
		// A provider that refuses a key tends to quote part of it.
		why := body.Field("error").Field("message").Text()
		if response.Status == http.StatusUnauthorized || response.Status == http.StatusForbidden {
			why = "the key was refused"
		}
		return value.Value{}, failure("Asking %s failed with HTTP %d: %.500s", name, response.Status, cmp.Or(h.scrub(why), http.StatusText(response.Status)))
	case err != nil:
		return value.Value{}, failure("The answer of %s is not JSON; check its url", name)
	}
	reply, stopped := m.reply(body)
	if stopped != "" {
		return value.Value{}, failure("The model gave no whole reply: %s", stopped)
	}
	return value.Text(reply), nil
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
		req.URL, keyHeader = strings.TrimSuffix(m.URL, "/v1")+"/v1/messages", httpmsg.Field{Name: "X-Api-Key", Value: key}
		req.Header = append(req.Header, httpmsg.Field{Name: "Anthropic-Version", Value: "2023-06-01"})
		body = body.With("max_tokens", value.Int(int64(cmp.Or(m.MaxTokens, 4096))))
		if wantsJSON {
			body = body.With("system", value.Text(jsonInstruction))
		}
	} else {
		req.URL = m.URL + "/chat/completions"
		// OpenAI has renamed this member; the servers that copy its API mostly have not.
		if limit := value.Int(int64(m.MaxTokens)); m.MaxTokens > 0 && m.URL == openAIURL {
			body = body.With("max_completion_tokens", limit)
		} else if m.MaxTokens > 0 {
			body = body.With("max_tokens", limit)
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

// reply returns the text of an answer, or why there is none to rely on.
func (m Model) reply(body value.Value) (text, stopped string) {
	var reason string
	var parts []string
	if m.API == apiAnthropic {
		reason = body.Field("stop_reason").Text()
		for _, block := range body.Field("content").Items() {
			if block.Field("type").Text() == "text" {
				parts = append(parts, block.Field("text").Text())
			}
		}
	} else if choices := body.Field("choices").Items(); len(choices) > 0 {
		message := choices[0].Field("message")
		if reason = choices[0].Field("finish_reason").Text(); message.Field("refusal").Len() > 0 {
			reason = "refusal"
		}
		if content := message.Field("content"); content.Kind() == value.KindText {
			parts = append(parts, content.Text())
		}
	}
	switch {
	case reason == "length" || reason == "max_tokens" || reason == "model_context_window_exceeded":
		return "", "it was cut off at the limit on tokens; raise max_tokens in reprise.toml"
	case reason == "refusal" || reason == "content_filter":
		return "", "it declined to answer"
	case parts == nil:
		return "", "the answer holds no text"
	}
	return strings.Join(parts, ""), ""
}
