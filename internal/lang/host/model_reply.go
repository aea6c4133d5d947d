package host

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// A reply is what a provider's successful response holds.
type reply struct {
	text         string
	finishReason string
	refusal      string
}

// completeReasons are the finish reasons of a complete reply. Among the servers that implement OpenAI's API,
// Together uses "eos", and older releases of Hugging Face's TGI use "eos_token".
var completeReasons = map[string][]string{
	apiOpenAI:    {"stop", "eos", "eos_token"},
	apiAnthropic: {"end_turn", "stop_sequence"},
}

func (m Model) readReply(body value.Value) reply {
	if m.API == apiAnthropic {
		var text strings.Builder
		for _, block := range body.Field("content").Items() {
			if block.Field("type").Text() == "text" {
				text.WriteString(block.Field("text").Text())
			}
		}
		return reply{text: text.String(), finishReason: body.Field("stop_reason").Text()}
	}
	choice := firstOf(body.Field("choices"))
	message := choice.Field("message")
	return reply{message.Field("content").Text(), choice.Field("finish_reason").Text(), message.Field("refusal").Text()}
}

// fault returns why r cannot be used, or "".
func (m Model) fault(r reply) string {
	switch reason := r.finishReason; {
	case r.refusal != "" || reason == "refusal" || reason == "content_filter":
		return "it declined to answer"
	case reason == "model_context_window_exceeded":
		return "it was cut off at the end of the model's context window; shorten the prompt"
	case reason == "length" || reason == "max_tokens":
		setting := "max_tokens"
		if m.MaxCompletionTokens > 0 {
			setting = "max_completion_tokens"
		}
		return "it was cut off at the limit on tokens; raise " + setting + " in reprise.toml"
	case reason != "" && !slices.Contains(completeReasons[m.API], reason):
		return fmt.Sprintf("its finish reason is %.200q, which is not known to mean that it was complete", reason)
	case strings.TrimSpace(r.text) == "":
		return "the answer holds no text"
	case reason == "":
		return "it has no finish reason, so it may not be complete"
	}
	return ""
}

// firstOf returns the first element of a list, and any other value as it is.
func firstOf(v value.Value) value.Value {
	if items := v.Items(); len(items) > 0 {
		return items[0]
	}
	return v
}

// errorMessage finds the message in a provider's response, wherever the servers with these APIs put it.
func errorMessage(body value.Value) string {
	body = firstOf(body)
	return cmp.Or(
		body.Field("error").Field("message").Text(), body.Field("error").Text(),
		firstOf(body.Field("choices")).Field("error").Field("message").Text(),
		body.Field("message").Text(), body.Field("detail").Text(),
	)
}

// plainMessage returns a body that is text for people, as a gateway's may be, unless it is a web page.
func plainMessage(body []byte) string {
	body = bytes.TrimSpace(body)
	if !utf8.Valid(body) || bytes.HasPrefix(body, []byte("<")) {
		return ""
	}
	return string(body)
}

// quote prepares a provider's message for a rule and its journal: on one line, short, and with no secret or any
// part of the key.
func (h *Host) quote(message, key string) string {
	const longest = 500
	var quoted []string
	length := 0
	for word := range strings.FieldsSeq(h.scrub(message)) {
		if showsPartOf(word, key) {
			word = "[redacted]"
		}
		quoted = append(quoted, word)
		length = length + len(word) + 1
		if length > utf8.UTFMax*longest {
			break
		}
	}
	return fmt.Sprintf("%.*s", longest, strings.Join(quoted, " "))
}

var (
	keyCharacters = regexp.MustCompile(`[\w+/-]+`)
	mask          = regexp.MustCompile(`\*|\.\.|…|•`)
)

// showsPartOf reports whether a word has a piece of key. A provider that refuses a key tends to quote
// its two ends with a mask between them.
func showsPartOf(word, key string) bool {
	if key == "" {
		return false
	}
	shortestEnd := 4
	if mask.MatchString(word) {
		shortestEnd = 1
	}
	for _, piece := range keyCharacters.FindAllString(word, -1) {
		if len(piece) >= shortestEnd && (strings.HasPrefix(key, piece) || strings.HasSuffix(key, piece)) {
			return true
		}
	}
	for i := 0; i+redact.ShortestCredential <= len(key); i++ {
		if strings.Contains(word, key[i:i+redact.ShortestCredential]) {
			return true
		}
	}
	return false
}
