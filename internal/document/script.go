package document

import (
	"bytes"
	"strings"
)

// IsCode reports whether a content type declares a script or a style sheet.
func IsCode(contentType string) bool {
	media := MediaType(contentType)
	return strings.HasSuffix(media, "script") || media == "text/css"
}

// jsonGuards are what services put before JSON so that it cannot run as a script.
var jsonGuards = []string{")]}',", ")]}'", ")]}", "while(1);", "while (1);", "for(;;);", "for (;;);", "{}&&", "{} &&"}

// maxCallback bounds what precedes the JSON of a JSONP response.
const maxCallback = 512

// Unwrap finds the JSON in a JSONP response, or after a guard such as )]}' or while(1);.
func Unwrap(body []byte) (start, end int, ok bool) {
	text := bytes.TrimLeft(TrimByteOrderMark(body), " \t\r\n")
	for _, guard := range jsonGuards {
		if rest, found := bytes.CutPrefix(text, []byte(guard)); found {
			return len(body) - len(rest), len(body), ValidJSON(rest)
		}
	}
	call := bytes.IndexByte(text[:min(len(text), maxCallback)], '(')
	inner, closed := bytes.CutSuffix(bytes.TrimRight(text, "; \t\r\n"), []byte(")"))
	if call <= 0 || !closed || bytes.ContainsAny(text[:call], "<{") {
		return 0, 0, false
	}
	start = len(body) - len(text) + call + 1
	inner = inner[call+1:]
	return start, start + len(inner), StartsJSON(inner) && ValidJSON(inner)
}
