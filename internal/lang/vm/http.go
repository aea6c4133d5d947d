package vm

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/ucd"
	"github.com/reprise/reprise/internal/value"
)

// credentialHeaders cannot be set by a rule. The live handler also refuses those
// that the settings bind to a credential.
var credentialHeaders = []string{
	"authorization",
	"proxy-authorization",
	"cookie",
	"x-api-key",
	"api-key",
	"x-auth-token",
}

func header(name, text string) value.Value {
	return value.List([]value.Value{value.Text(name), value.Text(text)})
}

func request(method string) function {
	return func(m *Machine, url, headers, body value.Value) value.Value {
		if url.Kind() != value.KindText || url.Len() == 0 {
			raise("A URL must be text that is not empty, but this one is %s", describe(url))
		}
		args := []value.Field{field("method", value.Text(method)), field("url", url)}
		text := m.text(body)
		if text != "" {
			args = append(args, field("body", value.Text(text)))
		}
		response := m.effect(AbilityHTTP,
			OpRequest, append(args, field("headers", m.requestHeaders(headers, text != "")))...)
		status := response.Field("status")
		if code, _ := status.Int64(); code >= 400 {
			panic(raised{fmt.Sprintf("HTTP %d from %s %s", code, method, url.Text()), status})
		}
		return m.response(status, response.Field("headers"), response.Field("body"))
	}
}

func (m *Machine) requestHeaders(given value.Value, hasBody bool) value.Value {
	if given.Kind() != value.KindRecord && !given.IsNil() {
		raise("Expected a record of headers, but found %s", describe(given))
	}
	var pairs []value.Value
	for i, name := range given.Keys() {
		m.charge(costOfKey)
		plain := strings.ReplaceAll(ucd.Lower(ucd.Trim(m.reading(name))), "_", "-")
		if slices.Contains(credentialHeaders, plain) {
			raise("A rule cannot set the credential header %s: bind it in reprise.toml", describe(value.Text(name)))
		}
		if !given.At(i).IsNil() {
			pairs = append(pairs, header(name, m.text(given.At(i))))
			hasBody = hasBody && ucd.Lower(name) != "content-type"
		}
	}
	if hasBody {
		pairs = append(pairs, header("Content-Type", "application/json"))
	}
	return value.List(pairs)
}

var responseShape = value.NewShape([]string{"body", "content_type", "headers", "status"})

func (m *Machine) response(status, pairs, body value.Value) value.Value {
	byName := map[string][]string{}
	for _, pair := range pairs.Items() {
		if name := ucd.Lower(elementAt(pair.Items(), 0).Text()); name != "set-cookie" && name != "set-cookie2" {
			byName[name] = append(byName[name], storedText(elementAt(pair.Items(), 1)))
		}
	}
	var headers []value.Field
	for name, values := range byName {
		headers = append(headers, field(name, value.Text(strings.Join(values, ", "))))
	}
	contentType := strings.Join(byName["content-type"], ", ")
	text := storedText(body)
	body = value.Text(text)
	media, _, _ := strings.Cut(contentType, ";")
	media = ucd.Lower(ucd.Trim(media))
	if media == "application/json" || media == "text/json" || strings.HasSuffix(media, "+json") {
		if parsed, err := m.decode(strings.TrimPrefix(text, "\uFEFF"), 0); err == nil {
			body = parsed
		} else if outOfRange(err) != "" {
			m.raiseUndecodable("The response", err)
		}
	}
	return m.recordOf(responseShape, body, value.Text(contentType), value.Record(headers...), status)
}

// storedText reads bytes as a tape holds them: as text, or in base64 if they are not UTF-8.
func storedText(v value.Value) string {
	if v.Kind() != value.KindRecord {
		return v.Text()
	}
	data, err := base64.StdEncoding.DecodeString(v.Field("base64").Text())
	if err != nil || v.Field("base64").IsNil() {
		raise("The response was not kept")
	}
	return strings.ToValidUTF8(string(data), "\uFFFD")
}
