package changes

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/calendar"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/rule"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func words(s *Set) string {
	var parts []string
	for _, section := range s.Outline(10) {
		for _, item := range section.Items {
			parts = append(parts, fmt.Sprintf("%s: %s > %s", item.Subject, item.Old, item.New))
		}
	}
	return strings.Join(parts, "; ")
}

func TestAlignGivesAnEditThatTurnsOneListIntoTheOther(t *testing.T) {
	lists := [][]value.Value{nil}
	for i := 0; len(lists[i]) < 4; i++ {
		for n := range int64(3) {
			lists = append(lists, append(slices.Clip(lists[i]), value.Int(n)))
		}
	}
	for _, old := range lists {
		for _, now := range lists {
			keptOld := slices.Clone(old)
			keptNew := slices.Clone(now)
			align(keptOld, keptNew, func(_ int, a, b *value.Value) {
				for _, v := range []*value.Value{a, b} {
					if v != nil {
						*v = value.Value{}
					}
				}
			})
			keptOld = slices.DeleteFunc(keptOld, value.Value.IsNil)
			keptNew = slices.DeleteFunc(keptNew, value.Value.IsNil)
			if !slices.EqualFunc(keptOld, keptNew, value.Equal) ||
				slices.EqualFunc(old, now, value.Equal) && len(keptNew) != len(now) {
				t.Fatalf("%v -> %v keeps %v and %v", old, now, keptOld, keptNew)
			}
		}
	}
}

func TestFiles(t *testing.T) {
	for _, c := range []struct {
		form           bytecode.DataForm
		old, now, want string
	}{
		{bytecode.AsJSON, `{"a": 1.0}`, `{"a": 1}`, ""},
		{bytecode.AsJSON, `1`, `"1"`, `its content: 1 > "1"`},
		{bytecode.AsJSON, `{"a": {"b": null}}`, `{"a": {"c": 1}}`, "a.b removed: null > ; a.c added:  > 1"},
		{bytecode.AsJSON, `[1, 1, 2, 3]`, `[1, 2, 2, 3]`, "[1]: 1 > 2"},
		{bytecode.AsJSON, `[1, 2, 3, 4]`, `[2, 3, 4, 1]`, "[0] removed: 1 > ; [3] added:  > 1"},
		{
			bytecode.AsCSV,
			`[{"k": 1}, {"k": 2}, {"k": 3, "v": 1}]`, `[{"k": 0}, {"k": 1}, {"k": 2}, {"k": 3, "v": 2}]`,
			`[0] added:  > {"k":0}; [3].v: 1 > 2`,
		},
		{bytecode.AsText, `"a\nb\nc\n"`, `"a\nc\n"`, `line 2 removed: "b\n" > `},
	} {
		old := []bytecode.DataFile{{Path: "f", Form: c.form, Value: must(value.ParseString(c.old))}}
		now := []bytecode.DataFile{{Path: "f", Form: c.form, Value: must(value.ParseString(c.now))}}
		if c.form == bytecode.AsCSV {
			now[0].Layout = types.Layout{Sheet: "Next"}
		}
		if got := words(&Set{Files: compareFiles(old, now)}); got != c.want {
			t.Errorf("%s -> %s: got %q, want %q", c.old, c.now, got, c.want)
		}
	}
}

func TestALongValueShowsWhereItDiffers(t *testing.T) {
	long := strings.Repeat("é", 1000)
	old, now := excerpts(long+"A"+long, long+"B"+long)
	if !strings.Contains(old, "éAé") || !strings.Contains(now, "éBé") || len(old) > 2*maxBytes {
		t.Errorf("got %s and %s", old, now)
	}
}

func TestZones(t *testing.T) {
	zone := func(name string, summer int64) *calendar.Zone {
		return &calendar.Zone{Name: name, Starts: []int64{0, summer}, Offsets: []int32{-18000, -14400}}
	}
	old := []*calendar.Zone{zone("A/Same", 5), zone("A/Moved", 86400), zone("A/Gone", 5)}
	now := []*calendar.Zone{zone("A/Same", 5), zone("A/Moved", 3600)}
	const want = "A/Moved, first at 1970-01-01T01:00:00Z: -05:00 > -04:00; A/Gone removed:  > "
	if got := words(&Set{Zones: compareZones(old, now)}); got != want {
		t.Errorf("got %q", got)
	}
}

func TestAnOptionalTypeForANameThatWasReadIsStricter(t *testing.T) {
	compile := func(source string) *rule.Program { return must(rule.Compile("t.dvl", []byte(source), rule.Limits{})) }
	got := Between(compile("Respond with a\n"), compile("inputs:\n  a: optional text\n  b: optional text\nRespond with a\n"))
	want := []types.Change{
		{Path: "a", Old: "optional any", New: "optional text", Stricter: true},
		{Path: "b", New: "optional text"},
	}
	if !slices.Equal(got.Inputs, want) {
		t.Errorf("got %+v", got.Inputs)
	}
}
