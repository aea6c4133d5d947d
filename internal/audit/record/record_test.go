package record

import (
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

func hashOf(name string) string { return `"` + ledger.Sum([]byte(name)).String() + `"` }

// The JSON text of every member that a Record has.
var (
	requiredMembers = map[string]string{
		"rule_id": `"shop.price"`, "rule_version": `"1.0.0"`, "success": "true", "instruction_count": "7",
		"artifact_sha256": hashOf("artifact"), "input_sha256": hashOf("input"), "output_sha256": hashOf("output"),
		"runtime": `{"kind":"native","version":"1"}`,
	}
	optionalMembers = map[string]string{
		"as_of": `"2027-01-01"`, "chosen_on": `"2027-01-02"`, "paused": "true", "salted": "true", "labels": `{"a":"b"}`,
		"journal_sha256": hashOf("journal"), "resumes": hashOf("resumes"), "registry_sha256": hashOf("registry"),
	}
)

// lineWith returns the first line of a log, with the members of all the maps. An empty text removes a member.
func lineWith(t *testing.T, all ...map[string]string) *ledger.Record {
	t.Helper()
	members := map[string]string{"kind": `"run"`, "prev_sha256": "null", "timestamp": "1700000000", "format": "1"}
	for _, m := range all {
		maps.Copy(members, m)
	}
	var parts []string
	for key, text := range members {
		if text != "" {
			parts = append(parts, `"`+key+`":`+text)
		}
	}
	raw, err := value.Canonical([]byte("{" + strings.Join(parts, ",") + "}"))
	if err != nil {
		t.Fatal(err)
	}
	line, err := ledger.ParseRecord(1, raw)
	if err != nil {
		t.Fatal(err)
	}
	return &line
}

func TestReadingALineKeepsNothingOfTheLast(t *testing.T) {
	var reused, unused Record
	if err := reused.Read(lineWith(t, requiredMembers, optionalMembers)); err != nil {
		t.Fatal(err)
	}
	for field, v := range reflect.ValueOf(reused).Fields() {
		if v.IsZero() {
			t.Errorf("%s was not read", field.Name)
		}
	}
	plain := lineWith(t, requiredMembers)
	if err := errors.Join(reused.Read(plain), unused.Read(plain)); err != nil || !reflect.DeepEqual(reused, unused) {
		t.Errorf("got %+v, %v; want %+v", reused, err, unused)
	}
}

func TestAMissingOrMalformedMemberIsNamed(t *testing.T) {
	wantRefused := func(key, text string) {
		err := new(Record).Read(lineWith(t, requiredMembers, optionalMembers, map[string]string{key: text}))
		if !errors.Is(err, ErrNotRun) || !strings.Contains(err.Error(), "its "+key+" is") {
			t.Errorf("%s is %q: %v", key, text, err)
		}
	}
	for key := range requiredMembers {
		wantRefused(key, "")
		wantRefused(key, "-1")
	}
	for key := range optionalMembers {
		wantRefused(key, "1")
	}
	wantRefused("input_sha256", `""`)
	wantRefused("resumes", `"abc"`)
}
