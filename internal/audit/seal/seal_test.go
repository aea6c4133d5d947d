package seal_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	formats "github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/text/encoding/unicode"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isDisproof(err error) bool {
	_, ok := errors.AsType[*seal.ProofError](err)
	return ok
}

const origin = "example.com/audit"

type fixture struct {
	*testing.T
	path   string
	log    *ledger.Log
	key    seal.Key
	keys   []seal.PublicKey
	sealer *seal.Sealer
	peer   *testonly.Tree // the same records in an independent implementation
}

func newKey(t *testing.T) (stem string, key seal.Key, keys []seal.PublicKey) {
	stem = filepath.Join(t.TempDir(), "audit")
	_, err := seal.CreateKeyFiles(stem, origin)
	must(t, err)
	key, err = seal.ReadKey(stem + ".key")
	must(t, err)
	keys, err = seal.ReadPublicKeys(stem + ".pub")
	must(t, err)
	return stem, key, keys
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, path: filepath.Join(t.TempDir(), "audit.jsonl"), peer: testonly.New(rfc6962.DefaultHasher)}
	_, f.key, f.keys = newKey(t)
	var err error
	f.log, err = ledger.OpenFile(t.Context(), f.path, ledger.Options{
		Write: true,
		Now:   func() time.Time { return time.Unix(1, 0) },
	})
	must(t, err)
	t.Cleanup(func() { must(t, f.log.Close()) })
	f.sealer, err = seal.NewSealer(f.log, f.key, "")
	must(t, err)
	return f
}

func (f *fixture) text() []byte {
	text, err := os.ReadFile(f.path)
	must(f, err)
	return text
}

func (f *fixture) append(n int, remark string) {
	draft := ledger.Draft{Kind: "test", Members: []byte(`{"amount":9007199254740993.5,"note":"` + remark + `"}`)}
	_, err := f.log.Append(f.Context(), slices.Repeat([]ledger.Draft{draft}, n)...)
	must(f, err)
}

// grow appends n records and seals the log, checking the seal with the peer.
func (f *fixture) grow(n int) seal.Seal {
	f.append(n, "<é\\u0001\u2028>")
	f.peer.AppendData(bytes.Split(bytes.TrimSpace(f.text()), []byte("\n"))[f.peer.Size():]...)
	claim, err := f.sealer.Seal(f.Context(), nil)
	must(f, err)
	verifier, err := note.NewVerifier(f.keys[0].String())
	must(f, err)
	checkpoint, rest, _, err := formats.ParseCheckpoint([]byte(claim.Text()), origin, verifier)
	must(f, err)
	if checkpoint.Size != f.peer.Size() || !bytes.Equal(checkpoint.Hash, f.peer.Hash()) || rest != nil {
		f.Fatalf("the peer has %d records with the root %x, and the seal is\n%s", f.peer.Size(), f.peer.Hash(),
			claim.Text())
	}
	s, err := claim.Verify(f.keys)
	must(f, err)
	return s
}

func (f *fixture) check(seals ...seal.Seal) (verdicts []error) {
	checker := seal.NewChecker(seals...)
	_, err := f.log.ScanParallel(f.Context(), ledger.ScanOptions{}, checker.Worker)
	must(f, err)
	for _, s := range seals {
		verdicts = append(verdicts, checker.Check(s))
	}
	return verdicts
}

func (f *fixture) receipt(s seal.Seal, line int64, attachments ...[]byte) []byte {
	p, err := seal.Prove(f.Context(), f.log, s.Claim, line, nil)
	must(f, err)
	text, err := p.Receipt(attachments...)
	must(f, err)
	return text
}

// peerAccepts reads a receipt as a third party would, with none of our code.
func (f *fixture) peerAccepts(text []byte, size int64) {
	var file struct {
		Line   uint64
		Proof  [][]byte
		Record json.RawMessage
	}
	must(f, json.Unmarshal(text, &file))
	leaf := rfc6962.DefaultHasher.HashLeaf(file.Record)
	must(f, proof.VerifyInclusion(rfc6962.DefaultHasher, file.Line-1, uint64(size), leaf, file.Proof,
		f.peer.HashAt(uint64(size))))
}

func TestEverySmallLogAndProof(t *testing.T) {
	f := newFixture(t)
	var seals []seal.Seal
	for range 64 {
		seals = append(seals, f.grow(1))
	}
	must(t, errors.Join(f.check(seals...)...))
	for _, s := range seals {
		for line := int64(1); line <= s.Size; line++ {
			f.peerAccepts(f.receipt(s, line), s.Size)
		}
	}
}

func TestAcrossBatches(t *testing.T) {
	f := newFixture(t)
	seals := []seal.Seal{f.grow(1023), f.grow(1), f.grow(3977), f.grow(2000)}
	f.append(3000, "newer")
	slices.Reverse(seals)
	must(t, errors.Join(f.check(append(seals, seals[1])...)...))
	for _, line := range []int64{1, 97, 1024, 1025, 4096, 4097, 7000, 7001} {
		text := f.receipt(seals[0], line)
		f.peerAccepts(text, 7001)
		if r, err := seal.OpenReceipt(bytes.NewReader(text), f.keys); err != nil || r.Record.Line != line ||
			r.Seal.Size != 7001 {
			t.Errorf("line %d: %v", line, err)
		}
	}
	for _, line := range []int64{0, 7002} {
		if _, err := seal.Prove(t.Context(), f.log, seals[0].Claim, line, nil); !errors.Is(err, ledger.ErrNoRecord) {
			t.Errorf("line %d: %v", line, err)
		}
	}
}

// Each of these leaves a chain that verifies.
func TestSealsDetectWhatAChainCannot(t *testing.T) {
	for name, c := range map[string]struct {
		keep, add int
		want      string
	}{
		"emptied":             {0, 0, "tail was cut off"},
		"cut tail":            {4, 0, "tail was cut off"},
		"changed last record": {4, 1, "not the ones that were sealed"},
		"changed and grown":   {4, 3, "not the ones that were sealed"},
		"rewritten":           {0, 5, "not the ones that were sealed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			early := f.grow(3)
			late := f.grow(2)
			must(t, os.WriteFile(f.path, bytes.Join(slices.Collect(bytes.Lines(f.text()))[:c.keep], nil), 0o600))
			// The log's own writer would refuse to go on, so a second writer makes the forgery.
			forged, err := ledger.OpenFile(t.Context(), f.path, ledger.Options{Write: true})
			must(t, err)
			(&fixture{T: t, log: forged}).append(c.add, "forged")
			must(t, forged.Close())
			verdicts := f.check(early, late)
			if (verdicts[0] == nil) != (c.keep >= 3) || !isDisproof(verdicts[1]) ||
				!strings.Contains(verdicts[1].Error(), c.want) {
				t.Errorf("the verdicts are %v", verdicts)
			}
			if _, err := seal.Prove(t.Context(), f.log, late.Claim, 1, nil); !isDisproof(err) {
				t.Errorf("proving: %v", err)
			}
			if _, err := f.sealer.Seal(t.Context(), nil); !isDisproof(err) {
				t.Errorf("sealing again: %v", err)
			}
		})
	}
}

func TestABrokenOrRewrittenLogIsNotSealed(t *testing.T) {
	f := newFixture(t)
	if _, err := f.sealer.Seal(t.Context(), nil); !errors.Is(err, seal.ErrEmpty) {
		t.Errorf("an empty log: %v", err)
	}
	f.append(3, "sound")
	sound := f.text()
	must(t, os.WriteFile(f.path, bytes.Replace(sound, []byte("sound"), []byte("found"), 1), 0o600))
	if _, err := f.sealer.Seal(t.Context(), nil); !strings.HasPrefix(fmt.Sprint(err), "line 2 does not link") {
		t.Errorf("a broken log: %v", err)
	}
	must(t, os.WriteFile(f.path, append(sound, `{"torn`...), 0o600))
	if claim, err := f.sealer.Seal(t.Context(), nil); err != nil || claim.Size != 3 {
		t.Errorf("a torn log: sealed %d records (%v)", claim.Size, err)
	}
	f.grow(1)
}

func TestEveryChangedByteOfAReceipt(t *testing.T) {
	f := newFixture(t)
	text := f.receipt(f.grow(5), 3, []byte("the journal!"))
	r, err := seal.OpenReceipt(bytes.NewReader(text), f.keys)
	must(t, err)
	journal, err := r.Get(t.Context(), ledger.Sum([]byte("the journal!")))
	if _, absent := r.Get(t.Context(), ledger.Sum(nil)); err != nil || string(journal) != "the journal!" ||
		!errors.Is(absent, ledger.ErrMissing) {
		t.Errorf("got %q (%v), and %v for what is not inside", journal, err, absent)
	}
	for i := range len(text) - 1 {
		text[i] ^= 1
		if _, err := seal.OpenReceipt(bytes.NewReader(text), f.keys); err == nil {
			t.Errorf("accepted with byte %d changed: %s", i, text)
		}
		text[i] ^= 1
	}
	_, _, others := newKey(t)
	for _, keys := range [][]seal.PublicKey{nil, others} {
		if _, err := seal.OpenReceipt(bytes.NewReader(text), keys); !isDisproof(err) {
			t.Errorf("with the keys %v: %v", keys, err)
		}
	}
	for old, new := range map[string]string{
		`"line":3`:  `"line":-9223372036854775808`,
		`"line"`:    `"approved":true,"line"`,
		`"proof":[`: `"proof":[null,`,
	} {
		if _, err := seal.OpenReceipt(strings.NewReader(strings.Replace(string(text), old, new, 1)),
			f.keys); err == nil {
			t.Errorf("accepted with %s", new)
		}
	}
	if _, err := seal.OpenReceipt(strings.NewReader(`{"format":2,"kind":"receipt","line":"x"}`),
		f.keys); !errors.Is(err, ledger.ErrNewerFormat) {
		t.Errorf("a newer format: %v", err)
	}
}

func TestFilesInCommonEncodings(t *testing.T) {
	f := newFixture(t)
	s := f.grow(3)
	var receipt bytes.Buffer
	must(t, json.Indent(&receipt, f.receipt(s, 2), "", "  "))
	stem, _, _ := newKey(t)
	private, err := os.ReadFile(stem + ".key")
	must(t, err)
	for name, save := range map[string]func(string) string{
		"CRLF and a mark": func(text string) string {
			return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		},
		"spaces at the ends of lines": func(text string) string { return strings.ReplaceAll(text, "\n", " \t\n") },
		"no line end":                 strings.TrimSpace,
		"blank lines":                 func(text string) string { return "\n" + text + "\n\n" },
		"UTF-16": func(text string) string {
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return text
		},
	} {
		file := func(text string) string {
			path := filepath.Join(t.TempDir(), "saved")
			must(t, os.WriteFile(path, []byte(save(text)), 0o600))
			return path
		}
		_, keyErr := seal.ReadKey(file(string(private)))
		keys, keysErr := seal.ReadPublicKeys(stem+".pub", file("# ours\n"+f.keys[0].String()+"\n"), stem+".pub")
		claim, claimErr := seal.ReadClaim(file(s.Text()))
		_, verifyErr := claim.Verify(keys)
		_, receiptErr := seal.OpenReceipt(strings.NewReader(save(receipt.String())), keys)
		if err := errors.Join(keyErr, keysErr, claimErr, verifyErr, receiptErr); err != nil || claim != s.Claim ||
			len(keys) != 2 {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := seal.ParseClaim(s.Text() + f.grow(1).Text()); err == nil {
		t.Error("two seals in one file were read as one")
	}
}

func TestKeys(t *testing.T) {
	stem, key, _ := newKey(t)
	private, err := os.ReadFile(stem + ".key")
	must(t, err)
	must(t, os.Remove(stem+".pub"))
	_, existsErr := seal.CreateKeyFiles(stem, "other")
	if again, _ := os.ReadFile(stem + ".key"); !errors.Is(existsErr, fs.ErrExist) || !bytes.Equal(again, private) {
		t.Errorf("making the key again: %v", existsErr)
	}
	for _, name := range []string{"", "a b", "a+b", "a\x1b", "#a", "\xff"} {
		if _, err := seal.CreateKeyFiles(stem+"2", name); err == nil {
			t.Errorf("the name %q was accepted", name)
		}
	}
	must(t, os.WriteFile(stem+".cut", private[1:], 0o600))
	_, asPublic := seal.ReadPublicKeys(stem + ".key")
	_, cutAsPublic := seal.ReadPublicKeys(stem + ".cut")
	_, cut := seal.ReadKey(stem + ".cut")
	_, asSeal := seal.ReadClaim(stem + ".key")
	for _, err := range []error{asPublic, cutAsPublic, cut, asSeal} {
		if err == nil || strings.Contains(err.Error(), string(private[len(private)-12:len(private)-1])) {
			t.Errorf("got %v, want an error that keeps the secret", err)
		}
	}
	if printed := fmt.Sprintf("%v", key); printed != origin {
		t.Errorf("a key prints as %s", printed)
	}
}

func TestStatements(t *testing.T) {
	_, key, keys := newKey(t)
	_, _, others := newKey(t)
	signature, err := key.Sign("approve", []byte("pricing@2"))
	must(t, err)
	signer, err := seal.Signer(slices.Concat(others, keys), "approve", []byte("pricing@2"), signature)
	if err != nil || !signer.Same(keys[0]) || signer.Same(others[0]) {
		t.Errorf("the signer is %v (%v)", signer, err)
	}
	for _, c := range []struct {
		keys                        []seal.PublicKey
		purpose, content, signature string
	}{
		{others, "approve", "pricing@2", signature},
		{keys, "propose", "pricing@2", signature},
		{keys, "approve", "pricing@3", signature},
		{keys, "approve", "pricing@2", ""},
		{keys, "approve", "pricing@2", signature + "\n— " + signature},
	} {
		if _, err := seal.Signer(c.keys, c.purpose, []byte(c.content), c.signature); !isDisproof(err) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
