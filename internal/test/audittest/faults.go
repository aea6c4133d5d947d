package audittest

import (
	"os"
	"testing"

	"github.com/reprise/reprise/internal/test/faulttest"
)

// EachFault tests recovery from every possible disk fault. It prepares a site once, and copies it for each
// fault. broken gets the copy while the fault is injected, and check gets it as the next process would find it.
func EachFault(t *testing.T, prepare, broken, check func(*Site)) {
	template := NewSite(t)
	prepare(template)
	must(0, template.Journal.Close())
	faulttest.Each(t, func(t *testing.T, dir string, during func(func())) {
		must(0, os.CopyFS(dir, os.DirFS(template.Dir)))
		open := func() *Site {
			s := &Site{T: t, Options: template.Options}
			s.Dir = dir
			s.open("audit.jsonl")
			return s
		}
		s := open()
		during(func() {
			broken(s)
			s.close()
		})
		s = open()
		defer s.close()
		check(s)
	})
}
