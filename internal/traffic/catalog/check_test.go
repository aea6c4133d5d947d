package catalog

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/recording"
)

// shelf is a catalog in which "a" has been recorded once.
type shelf struct {
	Catalog
	t       *testing.T
	firstID string
}

// start begins a recording, which replaces any of that name.
func (s shelf) start(name string) *Writer {
	w := must(s.Create(Options{Name: name, Overwrite: true}))
	w.Add(sample(1, 0))
	return w
}

func (s shelf) finish(name string) string {
	w := s.start(name)
	must(w.Finish(Ending{}))
	return w.Header.ID
}

// kill leaves a recording as a recorder that was killed does.
func (s shelf) kill(name string) string {
	w := s.start(name)
	w.stop()
	must(0, w.out.file.Close())
	w.dir.release()
	return w.Header.ID
}

func (s shelf) discard(name string) string {
	w := s.start(name)
	must(0, w.Discard())
	return w.Header.ID
}

func (s shelf) remove(name string) { must(0, os.RemoveAll(s.dirOf(name))) }

func (s shelf) move(from, to string) {
	s.remove(to)
	must(0, os.Rename(s.dirOf(from), s.dirOf(to)))
}

// write makes up a recording with the given id and no operations.
func (s shelf) write(name, id string) {
	text := append(must(recording.Header{ID: id}.Line()), must(recording.Summary{}.Line())...)
	must(0, os.MkdirAll(s.dirOf(name), 0o700))
	must(0, os.WriteFile(filepath.Join(s.dirOf(name), recording.FileName), text, 0o600))
}

func (s shelf) want(name, verdict string) {
	s.t.Helper()
	r := must(s.Open(name))
	defer r.Close()
	checked, err := s.Verify(s.t.Context(), r)
	got := map[bool]string{true: "checked", false: "unchecked"}[checked]
	if errors.Is(err, recording.ErrDamaged) && strings.Contains(err.Error(), "rename "+s.dirOf(name)) {
		got = "refused"
	} else if err != nil {
		got = err.Error()
	}
	if got != verdict {
		s.t.Errorf("%s is %s, want %s", name, got, verdict)
	}
}

func TestNamesThatTheLogKnows(t *testing.T) {
	for name, steps := range map[string]func(s shelf){
		"overwritten": func(s shelf) {
			s.finish("a")
			s.want("a", "checked")
		},
		"being overwritten": func(s shelf) {
			w := s.start("a")
			s.want("a", "unchecked")
			s.want("a."+s.firstID, "checked")
			must(0, w.Discard())
			s.want("a", "checked")
		},
		"overwritten by two that were killed, and put back": func(s shelf) {
			second := s.kill("a")
			s.kill("a")
			s.discard("a")
			s.want("a", "unchecked")
			s.want("a."+second, "unchecked")
			s.move("a."+s.firstID, "a")
			s.want("a", "checked")
		},
		"deleted and recorded again": func(s shelf) {
			s.remove("a")
			s.kill("a")
			s.want("a", "unchecked")
			s.remove("a")
			s.finish("a")
			s.want("a", "checked")
		},
		"an earlier one of that name is put back": func(s shelf) {
			s.move("a", "kept")
			s.want("kept", "checked")
			s.finish("a")
			s.move("kept", "a")
			s.want("a", "checked")
		},
		"copied in": func(s shelf) {
			s.write("new", recording.NewID())
			s.want("new", "unchecked")
			s.move("new", "a")
			s.want("a", "refused")
		},
		"swapped for another that the log has": func(s shelf) {
			s.finish("b")
			s.move("b", "a")
			s.want("a", "refused")
		},
		"edited while it is kept aside": func(s shelf) {
			s.kill("a")
			s.write("a."+s.firstID, recording.NewID())
			s.want("a."+s.firstID, "refused")
		},
		"given the id of one that was discarded": func(s shelf) {
			s.write("a", s.discard("a"))
			s.want("a", "refused")
		},
		"given the id of one that was killed earlier": func(s shelf) {
			killed := s.kill("a")
			s.finish("a")
			s.write("a", killed)
			s.want("a", "refused")
		},
		"given the id of one that was killed under another name": func(s shelf) {
			s.finish("b")
			s.write("a", s.kill("b"))
			s.want("a", "refused")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := shelf{Catalog: Catalog{Dir: t.TempDir()}, t: t}
			s.firstID = s.finish("a")
			steps(s)
		})
	}
}

func TestANewNameAddsOneRecord(t *testing.T) {
	s := shelf{Catalog: Catalog{Dir: t.TempDir()}, t: t}
	s.discard("a")
	s.kill("a")
	s.finish("a")
	if log := string(must(os.ReadFile(s.AuditPath()))); strings.Count(log, "\n") != 1 {
		t.Errorf("the log is %s", log)
	}
}
