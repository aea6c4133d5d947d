package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/release"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

const (
	auditLog, count = "audit.jsonl", `"instruction_count":`
	goldRun         = "run?line=4"
	lastRun         = "run?line=125" // the first after the demo
	adHoc           = "Rule:\n  id: shop.adhoc\n  version: 0.1.0\nAsk \"n\" as n\nRespond with n\n"
)

func appendRun(t *testing.T, dir files, change func(*reprise.Options)) {
	opts := dir.writing(t)
	if change != nil {
		change(&opts)
	}
	must(reprise.Run(t.Context(), compile(adHoc), []byte(`{"n": 7}`), opts))
}

// lastJournal returns the path of the journal that appendRun wrote.
func lastJournal(t *testing.T, dir files) string {
	record := must(dir.writing(t).Log.Record(t.Context(), 125))
	hash, _ := record.Digest("journal_sha256")
	return filepath.Join(auditLog+".attachments", hash.String())
}

// forge appends a copy of the record at a line, with some of it replaced.
func forge(t *testing.T, dir files, line int64, replacements ...string) {
	log := dir.writing(t).Log
	record := must(log.Record(t.Context(), line))
	head := must(log.Head(t.Context()))
	replacements = append(replacements, record.Prev().String(), head.Hash.String())
	text := strings.NewReplacer(replacements...).Replace(string(record.Raw))
	dir.write(auditLog, dir.read(auditLog)+text+"\n")
}

// Each fault must show whether it was there when the viewer started or came afterwards.
func TestEachFaultIsShown(t *testing.T) {
	type pages = map[string][]string
	for name, c := range map[string]struct {
		damage         func(*testing.T, files)
		always         pages
		before, during pages
	}{
		"a changed record": {
			damage: func(_ *testing.T, dir files) { dir.edit(auditLog, 40, count, count+"1") },
			always: pages{
				"log":            {"[bad] Chain", "![good] Seal", "![good] Journals", "![good] Releases"},
				"run?line=60":    {"![good] Chain", "![good] Seal"},
				"receipt?line=4": {"!proof"},
			},
			before: pages{
				"log":             {"Broken at line 41", "[bad] may be changed"},
				"run?line=40":     {"This may be the record that was changed"},
				"compare?a=4&b=5": {"[bad] The chain does not verify"},
			},
			during: pages{"run?line=40": {"The log has been changed"}},
		},
		"a changed last record": {
			damage: func(_ *testing.T, dir files) { dir.edit(auditLog, 124, count, count+"1") },
			before: pages{
				"log":   {"[bad] Chain Failed at line 124", "[bad] Seal Does not verify"},
				goldRun: {"[bad] Seal", "!Download receipt"},
			},
			during: pages{"log": {"[bad] Chain", "changed after the viewer had verified it", "![good]"}},
		},
		"a cut tail": {
			damage: func(_ *testing.T, dir files) { dir.cut(auditLog, 100) },
			before: pages{"log": {"[bad] Seal", "its tail was cut off"}},
			during: pages{"log": {"[bad] Chain", "![good]"}},
		},
		"a torn tail": {
			damage: func(_ *testing.T, dir files) { dir.write(auditLog, dir.read(auditLog)+`{"artifact_sha`) },
			always: pages{"log": {"[doubt] Chain Torn last line", "14 bytes"}},
		},
		"a run that is newer than the seal and not in the registry": {
			damage: func(t *testing.T, dir files) { appendRun(t, dir, nil) },
			always: pages{
				"log": {
					"125 records",
					"[doubt] Seal 1 newer record",
					"[bad] Releases 1 unpublished run",
					"shop.adhoc@0.1.0 [bad] not published",
				},
				lastRun: {
					"[doubt] Seal Newer than the seal",
					"[bad] Approval Not in the registry",
					"!Download receipt",
					"n = 7",
				},
				"receipt?line=125": {"needs a seal that covers"},
			},
		},
		"a run with no journal": {
			damage: func(t *testing.T, dir files) { appendRun(t, dir, func(o *reprise.Options) { o.Journal = nil }) },
			always: pages{
				"log":               {"[doubt] Journals 1 run without one"},
				"POST " + lastRun:   {"[doubt] Journal None was kept", "!Replay"},
				"compare?a=4&b=125": {"Line 125 cannot be compared"},
			},
		},
		"a missing journal": {
			damage: func(t *testing.T, dir files) {
				appendRun(t, dir, nil)
				try(os.Remove(dir.path(lastJournal(t, dir))))
			},
			always: pages{"log": {"[bad] Journals Failed at line 125"}, lastRun: {"[bad] Journal Missing", "!Input"}},
		},
		"a changed journal": {
			damage: func(t *testing.T, dir files) {
				appendRun(t, dir, nil)
				dir.edit(lastJournal(t, dir), 2, "7", "8")
			},
			always: pages{"log": {"[bad] Journals"}, lastRun: {"[bad] Journal Does not match", "!Input"}},
		},
		"a record that its journal contradicts": {
			damage: func(t *testing.T, dir files) { forge(t, dir, goldLine, count, count+"1") },
			always: pages{
				lastRun:           {"[bad] Replay failed", "instruction_count", "!discount_rate ="},
				"POST " + lastRun: {"!Replay passed"},
			},
		},
		"a malformed run": {
			damage: func(t *testing.T, dir files) { forge(t, dir, goldLine, `"success":true`, `"success":1`) },
			always: pages{
				"log":   {"[bad] Chain Failed at line 125", "[bad] malformed"},
				lastRun: {"[bad] This record is malformed"},
			},
		},
		"a changed registry": {
			damage: func(_ *testing.T, dir files) { dir.edit("registry.jsonl", 2, "Tom", "Thomas") },
			always: pages{
				"log":      {"[bad] Releases The registry does not verify"},
				goldRun:    {"[bad] Approval", "!Thomas"},
				"releases": {"Verification failed"},
			},
		},
		"an unsigned approval": {
			damage: func(t *testing.T, dir files) {
				must(release.Writer{Path: dir.path("registry.jsonl")}.Approve(t.Context(),
					release.Identity{ID: "shop.pricing", Version: "2.0.0"}, "Zed"))
			},
			always: pages{
				"releases": {"[bad] 1 version approved without", "[bad] untrusted"},
				"version?rule=shop.pricing&version=2.0.0": {"by Zed [bad] unsigned"},
			},
		},
		"a changed recording": {
			damage: func(_ *testing.T, dir files) {
				path := must(filepath.Rel(string(dir), must(dir.config(t).Catalog.Open("checkout")).Path))
				was := must(os.Stat(dir.path(path))).ModTime()
				dir.edit(path, 4, "Ada", "Eve")
				try(os.Chtimes(dir.path(path), was, was))
			},
			always: pages{
				"recording?name=checkout":       {"Verification failed"},
				"operation?name=checkout&seq=3": {"Verification failed"},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyOfDemo(t)
			running := visit(t, dir.config(t))
			running.want("recording?name=checkout", "[good] Audit log")
			c.damage(t, dir)
			started := visit(t, dir.config(t))
			for v, wanted := range map[*visitor][]pages{running: {c.always, c.during}, started: {c.always, c.before}} {
				for _, pages := range wanted {
					for page, parts := range pages {
						v.want(page, parts...)
					}
				}
			}
		})
	}
}

func TestWhatWasNotCheckedIsNotGreen(t *testing.T) {
	dir := copyOfDemo(t)
	c := dir.config(t)
	c.TrustedKeys = nil
	c.SealKeys = must(seal.ReadPublicKeys(dir.path("tom.pub")))
	v := visit(t, c)
	v.want("log", "[bad] Seal Does not verify", "[doubt] Releases Signatures not checked")
	v.want(goldRun, "[doubt] Approval Signatures not checked", "[doubt] signature not checked", "![good] signed")
	v.want("releases", "[doubt] Signatures are not checked")

	v = visit(t, Config{Log: c.Log})
	v.want("log", "[good] Chain", "[doubt] Seal No seal", "[plain] Journals Not checked", "[plain] Releases Not checked")
	v.want(goldRun, "[doubt] Journal Not found", "[plain] Approval Not checked")

	dir.write(auditLog, "")
	visit(t, Config{Log: c.Log}).want("log", "[doubt] Chain Empty", "The log is empty", "![good]")
	dir.write(auditLog, "name,amount\n")
	visit(t, Config{Log: c.Log}).want("log", "[bad] Chain Broken at line 1", "Check that this file is an audit log")
}

// A long log is verified in the background. Meanwhile its last verdict must not look like a current one.
func TestAStaleVerdictOnALongLogIsNotGreen(t *testing.T) {
	dir := files(t.TempDir())
	drafts := make([]ledger.Draft, 500)
	for i := range drafts {
		drafts[i] = ledger.Draft{Kind: "note", Members: fmt.Appendf(nil, `{"n":%d}`, 1000+i)}
	}
	must(dir.writing(t).Log.Append(t.Context(), drafts...))
	v := visit(t, dir.config(t))
	chain := v.site.quick
	chain.maxWait = 10
	v.want("log", "[good] Chain Intact")

	// The pass is blocked, and the change is far from the records that are shown.
	chain.running.Lock()
	dir.edit(auditLog, 3, `"n":1002`, `"n":9002`)
	try(os.Chtimes(dir.path(auditLog), time.Time{}, time.Now().Add(time.Hour)))
	v.want("log", "[info] Chain Intact at", "being verified again")
	v.want("log?rows=20", "[bad] Chain", "The log has been changed")
	chain.running.Unlock()
	for !strings.Contains(v.text("GET", "log"), "[bad] Chain Broken at line 4") {
		v.want("log", "![good] Chain")
		if t.Failed() {
			return
		}
	}
	dir.edit(auditLog, 3, `"n":9002`, `"n":1002`)
	v.want("POST verify", "[good] Chain Intact")
}
