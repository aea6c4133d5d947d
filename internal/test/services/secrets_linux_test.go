package services

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	base64Run = regexp.MustCompile(`[A-Za-z0-9+/_-]{16,}`)
	toStd     = strings.NewReplacer("-", "+", "_", "/")
	escapes   = regexp.MustCompile(`(%[0-9A-Fa-f]{2})+`)
)

// checkNoSecretIsStored searches every file under dir. secrets maps each value to what it is.
func checkNoSecretIsStored(t *testing.T, dir string, secrets map[string]string, canary string) {
	sawCanary := false
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		text := readable(content)
		sawCanary = sawCanary || strings.Contains(text, canary)
		for secret, kind := range secrets {
			// A form spells a space as a plus sign.
			if strings.Contains(text, secret) || strings.Contains(text, strings.ReplaceAll(secret, " ", "+")) {
				t.Errorf("%s holds the %s %q", strings.TrimPrefix(path, dir+"/"), kind, secret)
			}
		}
		return err
	}))
	if !sawCanary {
		t.Errorf("the search did not find %q, so it cannot read the stored responses", canary)
	}
	t.Logf("searched for %d secrets", len(secrets))
}

// readable returns all that someone with no key could read in a file. It assumes no format, and undoes every encoding
// that it meets: JSON's escapes, base64, gzip, percent escapes and HTML's entities.
func readable(content []byte) string {
	var all strings.Builder
	unwrap(&all, content, 4)
	return all.String()
}

func unwrap(all *strings.Builder, content []byte, depth int) {
	if unzipped, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
		content, _ = io.ReadAll(unzipped) // what came before any damage can be read too
	}
	text := string(content)
	plain := escapes.ReplaceAllStringFunc(html.UnescapeString(text), func(escaped string) string {
		unescaped, _ := url.PathUnescape(escaped) // the pattern matches only valid escapes
		return unescaped
	})
	all.WriteString(text + "\n")
	if plain != text {
		all.WriteString(plain + "\n")
	}
	if depth == 0 {
		return
	}
	if inner, ok := jsonStrings(content); ok {
		for _, s := range inner {
			unwrap(all, []byte(s), depth-1)
		}
		return
	}
	for _, run := range base64Run.FindAllString(plain, -1) {
		decoded, _ := base64.RawStdEncoding.DecodeString(toStd.Replace(run)) // a stray last letter costs nothing
		unwrap(all, decoded, depth-1)
	}
}

// jsonStrings returns the strings in a series of JSON values, if that is what content is.
func jsonStrings(content []byte) (found []string, ok bool) {
	tokens := json.NewDecoder(bytes.NewReader(content))
	for {
		token, err := tokens.Token()
		if err != nil {
			return found, errors.Is(err, io.EOF)
		}
		if s, ok := token.(string); ok {
			found = append(found, s)
		}
	}
}

func TestTheSearchUndoesEncodings(t *testing.T) {
	const secret = "a&b<c>d/e-12345678"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := io.WriteString(zipper, strings.Repeat(html.EscapeString(secret), 20))
	must(t, err)
	must(t, zipper.Close())
	for name, stored := range map[string]string{
		"JSON":    secret,
		"form":    "password=" + url.QueryEscape(secret),
		"Basic":   "Basic " + base64.StdEncoding.EncodeToString([]byte("ann:"+secret)),
		"a page":  base64.StdEncoding.EncodeToString(zipped.Bytes()),
		"nothing": "__redacted__",
	} {
		line, err := json.Marshal(map[string]string{"body": stored})
		must(t, err)
		found := strings.Contains(readable(slices.Concat(line, []byte("\n"), line)), secret)
		if found != (name != "nothing") {
			t.Errorf("in %s, found is %v", name, found)
		}
	}
}
