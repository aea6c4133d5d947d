package receipt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	_ "modernc.org/sqlite"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/audit/record"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
	"github.com/reprise/reprise/tape"
	"github.com/reprise/reprise/tape/hosttape"
	"github.com/reprise/reprise/tape/sqltape"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newLog(t *testing.T) reprise.Options {
	path := filepath.Join(t.TempDir(), "log")
	write := ledger.Options{Write: true}
	opts := reprise.Options{
		Log:     must(ledger.OpenFile(t.Context(), path, write)),
		Journal: must(ledger.OpenDir(t.Context(), path+".attachments", write)),
	}
	t.Cleanup(func() { must(0, errors.Join(opts.Journal.Close(), opts.Log.Close())) })
	return opts
}

// wantSources checks that the journal of the log's one run goes in a receipt with exactly these names.
func wantSources(t *testing.T, opts reprise.Options, names ...string) []receipt.Source {
	t.Helper()
	stem := filepath.Join(t.TempDir(), "key")
	public := must(seal.CreateKeyFiles(stem, "key"))
	claim := must(must(seal.NewSealer(opts.Log, must(seal.ReadKey(stem+".key")), "")).Seal(t.Context(), nil))
	create := func(disclose []string) ([]byte, *receipt.DisclosureError) {
		file, err := receipt.Create(t.Context(), opts.Log, claim, 1,
			receipt.Options{Store: opts.Journal, Disclose: disclose})
		refused, _ := errors.AsType[*receipt.DisclosureError](err)
		if (file == nil) == (refused == nil) {
			t.Fatalf("%q: %d bytes and %v", disclose, len(file), err)
		}
		return file, refused
	}
	_, all := create(nil)
	if all == nil || !slices.Equal(all.Unnamed, names) {
		t.Fatalf("got %#v, want %q", all, names)
	}
	for i, name := range names {
		if _, refused := create(slices.Delete(slices.Clone(names), i, i+1)); refused == nil ||
			!slices.Equal(refused.Unnamed, []string{name}) {
			t.Errorf("without %s: %+v", name, refused)
		}
	}
	if _, refused := create(append(slices.Clone(names), "*")); refused == nil ||
		!slices.Equal(refused.Unknown, []string{"*"}) {
		t.Errorf("with a name too many: %+v", refused)
	}
	file, _ := create(append(slices.Clone(names), names[0]))
	if checked := must(receipt.Verify(t.Context(), strings.NewReader(string(file)),
		[]seal.PublicKey{public})); checked.Journal == nil {
		t.Error("the journal is not inside")
	}
	return all.Sources
}

func TestARulesCallsMustBeNamed(t *testing.T) {
	const size = 1 << 20 // kept in an attachment of its own
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("x", size))
	}))
	defer server.Close()
	opts := newLog(t)
	opts.Dir = t.TempDir()
	opts.Services = map[string]reprise.Service{
		"bureau": func(context.Context, []byte) ([]byte, error) { return []byte("1"), nil },
	}
	program := must(rule.Compile("r.dvl", []byte(`Rule:
  id: r
  version: 1.0.0
Permissions:
  HTTP requests to "`+server.URL+`"
  Call Bureau service
  Call language models
  Read changing files
inputs:
  name
Get the url at "`+server.URL+`/list?page=1" as page
Call Bureau service with 1 as score
Try:
  Read text from name as text
Otherwise:
  text equals ""
Ask the model with "Is it safe?" as opinion
`), rule.Limits{}))
	must(reprise.Run(t.Context(), program, []byte(`{"name":"a\nb\u202e"}`), opts))
	// The last two failed, and an error's message may quote data too.
	sources := wantSources(t, opts, server.URL+"/list?page=1", "service:bureau", `file:a\nb\u202e`, "model:default")
	if got := sources[0]; got.Calls != 1 || got.Bytes < size || got.Bytes > size+1000 {
		t.Errorf("got %+v", got)
	}
}

func TestAllButAGoFunctionsClockMustBeNamed(t *testing.T) {
	f := reprise.Func[int, int]{
		ID:      "f",
		Version: "1",
		Do: func(ctx context.Context, deck tape.Deck, _ int) (n int, err error) {
			clock := hosttape.NewClock(deck)
			must(0, clock.Sleep(ctx, clock.Since(clock.Now())))
			hosttape.NewRandom(deck).Uint64()
			must(fs.ReadFile(hosttape.NewFS(deck, fstest.MapFS{"list.txt": {Data: []byte("Maria")}}), "list.txt"))
			must(tape.Func(deck, "file", "write", func(context.Context, int) (string, error) {
				return "Maria", nil
			})(ctx, 1))
			db := must(sqltape.Open(deck, "sqlite", ":memory:", sqltape.Options{}))
			defer db.Close()
			err = db.QueryRowContext(ctx, "select\n  1").Scan(&n)
			return n, err
		},
	}
	opts := newLog(t)
	if _, _, err := f.Run(t.Context(), 1, opts); err != nil {
		t.Fatal(err)
	}
	wantSources(t, opts, "random:uint64", "file:list.txt", "file:write", "sql:select 1")
}

func TestTheReceiptOfAnUnknownRuntimeIsInconclusive(t *testing.T) {
	opts := newLog(t)
	journal := []byte("a journal of some later kind")
	some := ledger.Sum(nil)
	members := fmt.Sprintf(`{"artifact_sha256":"%v","input_sha256":"%v","instruction_count":1,"journal_sha256":"%v",`+
		`"output_sha256":"%v","rule_id":"r","rule_version":"1.0.0","runtime":{"kind":"wasm","version":"9"},"success":true}`,
		some, some, ledger.Sum(journal), some)
	must(opts.Log.Append(t.Context(), ledger.Draft{Kind: record.KindRun, Members: []byte(members)}))
	stem := filepath.Join(t.TempDir(), "key")
	public := must(seal.CreateKeyFiles(stem, "key"))
	claim := must(must(seal.NewSealer(opts.Log, must(seal.ReadKey(stem+".key")), "")).Seal(t.Context(), nil))

	if _, err := receipt.Create(t.Context(), opts.Log, claim, 1,
		receipt.Options{Store: opts.Journal}); !errors.Is(err, ledger.ErrNewerFormat) {
		t.Errorf("creating one with its journal: %v", err)
	}
	proof := must(seal.Prove(t.Context(), opts.Log, claim, 1, nil))
	checked := must(receipt.Verify(t.Context(), strings.NewReader(string(must(proof.Receipt(journal)))),
		[]seal.PublicKey{public}))
	if checked.Journal != nil || checked.Replay.Outcome != reprise.Inconclusive {
		t.Errorf("journal %v, replay %+v", checked.Journal, checked.Replay)
	}
}
