package redis

import (
	"crypto/sha1" //nolint:gosec // Redis names a script by its SHA-1
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A command is one request. Its arguments are never changed in place, so copies of an exchange can share them.
type command struct {
	*spec
	args    []string // what follows the name and the subcommand
	omitted omission
	// sha1 identifies the script of an EVAL or a SCRIPT LOAD, whose text redaction may change.
	sha1 string
	// hadPassword is true if a password was removed. It is not stored.
	hadPassword bool
}

// parseCommand reads a client's message. The command has no spec if the message is empty, and Redis then ignores it.
func parseCommand(m message) (command, error) {
	words, err := wordsOf(m)
	if err == nil && len(words) == 0 && m.omitted.why != "" {
		err = errors.New("the name of a command is too long")
	}
	if err != nil || len(words) == 0 {
		return command{}, err
	}
	c := command{omitted: m.omitted}
	c.spec, c.args = findSpec(words)
	if c.is(hasScript) && len(c.args) > 0 {
		sum := sha1.Sum([]byte(c.args[0])) //nolint:gosec // as above
		c.sha1 = hex.EncodeToString(sum[:])
	}
	if c.is(hasPassword) {
		c.removePasswords()
	}
	return c, nil
}

func wordsOf(m message) ([]string, error) {
	if m.inline {
		return splitInline(m.wire)
	}
	header, rest, _ := strings.Cut(m.wire, crlf)
	count, _ := parseLength(header[1:])
	words := make([]string, 0, min(max(count, 0), maxPreallocated))
	for rest != "" {
		var word node
		word, rest = parseNode(rest)
		words = append(words, word.text)
	}
	return words, nil
}

const inlineSpace = " \t\r\n"

var errQuotes = errors.New("an inline command has unbalanced quotes")

// splitInline splits a command that was typed as one line, in which a word may end with a quoted part.
func splitInline(line string) (words []string, _ error) {
	for line = strings.TrimLeft(line, inlineSpace); line != ""; line = strings.TrimLeft(line, inlineSpace) {
		end := strings.IndexAny(line, inlineSpace+`"'`) // the line has its line end
		word := line[:end]
		line = line[end:]
		if line[0] == '"' || line[0] == '\'' {
			quoted, rest, closed := cutQuoted(line)
			if !closed || !strings.Contains(inlineSpace, rest[:1]) {
				return nil, errQuotes
			}
			word += quoted
			line = rest
		}
		words = append(words, word)
	}
	return words, nil
}

// cutQuoted reads the quoted text at the start of line. Between single quotes, only a quote can be escaped.
func cutQuoted(line string) (text, rest string, closed bool) {
	quote := line[0]
	var out []byte
	for i := 1; i < len(line); i++ {
		c := line[i]
		switch {
		case c == quote:
			return string(out), line[i+1:], true
		case c == '\\' && i+1 < len(line) && (quote == '"' || line[i+1] == quote):
			var length int
			c, length = unescape(line[i+1:])
			i += length
		}
		out = append(out, c)
	}
	return "", "", false
}

// unescape reads what follows a backslash.
func unescape(text string) (c byte, length int) {
	if len(text) >= len("x00") && text[0] == 'x' {
		if n, err := strconv.ParseUint(text[1:3], 16, 8); err == nil {
			return byte(n), len("x00")
		}
	}
	if i := strings.IndexByte("nrtba", text[0]); i >= 0 {
		return "\n\r\t\b\a"[i], 1
	}
	return text[0], 1
}

// arg returns an argument, or "" if there is none.
func (c *command) arg(i int) string {
	if i >= len(c.args) {
		return ""
	}
	return c.args[i]
}

func (c *command) weight() int {
	const stringSize = 16
	total := len(c.name)
	for _, arg := range c.args {
		total += stringSize + len(arg)
	}
	return total
}

// removed takes the place of a password. It is the placeholder that has no label.
const removed = "__redacted__"

// removePasswords runs as a command is read, so that no setting and no later mistake can let a password be stored.
func (c *command) removePasswords() {
	remove := func(from, count int) {
		for i := from; i < min(from+count, len(c.args)); i++ {
			c.args[i] = removed
			c.hadPassword = true
		}
	}
	for i, arg := range c.args {
		switch c.name {
		case "AUTH":
			remove(i, 1)
		case "HELLO":
			if strings.EqualFold(arg, "AUTH") {
				remove(i+1, 2)
			}
		case "MIGRATE":
			const firstOption = 5
			if i >= firstOption && strings.EqualFold(arg, "AUTH") {
				remove(i+1, 1)
			} else if i >= firstOption && strings.EqualFold(arg, "AUTH2") {
				remove(i+1, 2)
			}
		case "ACL SETUSER":
			// These add or remove a password or its hash.
			if arg != "" && strings.Contains("><#!", arg[:1]) {
				c.args[i] = arg[:1] + removed
				c.hadPassword = true
			}
		default:
			if isPasswordSetting(arg) {
				remove(i+1, 1)
			}
		}
	}
}

var passwordSettings = []string{
	"requirepass", "masterauth", "primaryauth", "tls-key-file-pass", "tls-client-key-file-pass",
	"auth-pass", "sentinel-pass",
}

func isPasswordSetting(name string) bool {
	return slices.ContainsFunc(passwordSettings, func(setting string) bool { return strings.EqualFold(setting, name) })
}

// withoutEcho returns the reply to c without any password that it repeats. An error may quote a command's arguments,
// whole or in part.
func (c *command) withoutEcho(reply node) node {
	if !c.hadPassword || !reply.failed() {
		return reply
	}
	reply = reply.bare()
	if quote := strings.IndexAny(reply.text, "'`\""); quote >= 0 {
		reply.text = reply.text[:quote] + "'" + c.name + "'"
	}
	return reply
}
