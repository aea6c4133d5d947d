package rulefile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/compile"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

// An artifact is copied to registries and stores, and cannot be erased from them. So a file that holds a secret or
// the data of runs is refused. It is known by what it holds, since "check" is told of no log and no key. Leaving it
// out or redacting it would instead make the artifact depend on the machine.

func private(why string) error { return fmt.Errorf("%s, so %w", why, compile.ErrPrivate) }

// privateKeys match the keys of reprise keygen, of age, and in PEM. Each starts with a literal, which makes it fast.
var privateKeys = []*regexp.Regexp{
	regexp.MustCompile(`PRIVATE\+KEY\+\S+\+`),
	regexp.MustCompile(`AGE-SECRET-KEY-`),
	regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY`),
}

func (r *Reader) checkIsShareable(root *os.Root, name string, text []byte) error {
	for _, key := range privateKeys {
		if key.Match(text) {
			return private("it holds a private key")
		}
	}
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	if bytes.HasPrefix(firstLine, []byte(`{"`)) && bytes.Contains(firstLine, []byte(`"prev_sha256":`)) {
		return private("it is an audit log or a registry")
	}
	if isInStore(filepath.Join(root.Name(), name)) {
		return private("it is in the store or the marks of an audit log")
	}
	return r.Secrets.check(text)
}

// isInStore reports whether a directory above path is a store, or is named as the marks of a log beside it are.
func isInStore(path string) bool {
	for dir := filepath.Dir(path); dir != path; dir = filepath.Dir(dir) {
		path = dir
		format, _ := readRegularFile(filepath.Join(dir, ".format"), 100)
		if bytes.HasPrefix(format, []byte("reprise-store")) {
			return true
		}
		if log, isMarks := strings.CutSuffix(dir, ".marks"); isMarks {
			if _, err := os.Stat(log); err == nil {
				return true
			}
		}
	}
	return false
}

// Secrets finds the values of bound credentials, as the host does in what a rule reads live.
type Secrets struct {
	names   []string
	finders []*redact.Redactor
}

// SecretsIn returns the secrets in some environment variables, or nil if there are none.
func SecretsIn(names []string) *Secrets {
	s := new(Secrets)
	for _, name := range names {
		secret := redact.CredentialIn(name)
		if secret == "" {
			continue
		}
		finder, _ := redact.New(redact.Options{}) // only a path can fail it
		finder.AddCredential(secret)
		s.names = append(s.names, name)
		s.finders = append(s.finders, finder)
	}
	if s.names == nil {
		return nil
	}
	return s
}

func (s *Secrets) check(text []byte) error {
	if s == nil {
		return nil
	}
	for i, finder := range s.finders {
		if !bytes.Equal(finder.RemoveGiven(text), text) {
			return private("it holds the secret in " + s.names[i])
		}
	}
	return nil
}

// CheckData returns an error if one of an artifact's own files holds a secret. s may be nil.
func (s *Secrets) CheckData(data []bytecode.DataFile) error {
	for i := 0; s != nil && i < len(data); i++ {
		if err := s.check(value.Marshal(data[i].Value)); err != nil {
			return fmt.Errorf("the rule's own file %.200q: %w", data[i].Path, err)
		}
	}
	return nil
}
