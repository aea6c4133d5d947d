package seal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/reprise/reprise/internal/text/textfile"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// MaxReceiptSize is the length in bytes of the largest receipt.
const MaxReceiptSize = 1 << 30

const (
	receiptFormat = 1
	receiptKind   = "receipt"
)

// receiptFile is a receipt as it is stored.
type receiptFile struct {
	Attachments map[ledger.Digest][]byte `json:"attachments,omitempty"`
	Format      int                      `json:"format"`
	Kind        string                   `json:"kind"`
	Line        int64                    `json:"line"`
	Proof       []string                 `json:"proof"`
	Record      jsontext.Value           `json:"record"`
	Seal        string                   `json:"seal"`
}

// Proof shows that one record is under a claim. It becomes a receipt with [Proof.Receipt].
type Proof struct {
	Record ledger.Record
	claim  Claim
	path   []tlog.Hash
}

// Prove verifies the sealed part of a log and returns the proof for one line.
// It needs no key: whoever gets the receipt checks the signature. If the log is
// not the sealed one the error is a [*ProofError]. progress may be nil.
func Prove(
	ctx context.Context,
	log *ledger.Log,
	claim Claim,
	line int64,
	progress func(done, total int64),
) (*Proof, error) {
	if line < 1 || line > claim.Size {
		return nil, fmt.Errorf("line %d is not under the seal, which covers lines 1 to %d: %w", line, claim.Size,
			ledger.ErrNoRecord)
	}
	p := &Proof{claim: claim}
	left := span{}
	right := span{end: line}
	summary, err := log.ScanParallel(ctx, ledger.ScanOptions{To: claim.Size, Progress: progress}, func() ledger.Worker {
		w := hashingWorker([]int64{line - 1, line}, func(s span) {
			if s.end < line {
				left.extend(s)
			} else if s.end > line {
				right.extend(s)
			}
		})
		add := w.Visit
		w.Visit = func(records []ledger.Record) error {
			if i := line - records[0].Line; 0 <= i && i < int64(len(records)) {
				p.Record = records[i].Clone()
			}
			return add(records)
		}
		return w
	})
	if err != nil {
		return nil, err
	}
	if summary.Records == claim.Size {
		p.path = inclusionProof(left, right)
	}
	if err := compareWithClaim(claim, summary.Records, isIncluded(p.path, claim, line, p.Record.Raw)); err != nil {
		return nil, err
	}
	return p, nil
}

func isIncluded(path []tlog.Hash, c Claim, line int64, raw []byte) bool {
	const maxSize = 1 << 62 // tlog's arithmetic overflows beyond this
	return c.Size <= maxSize && tlog.CheckRecord(path, c.Size, c.Root, line-1, tlog.RecordHash(raw)) == nil
}

// Receipt returns the receipt's file, one line of JSON, with any attachments inside.
func (p *Proof) Receipt(attachments ...[]byte) ([]byte, error) {
	file := receiptFile{
		Attachments: map[ledger.Digest][]byte{},
		Format:      receiptFormat,
		Kind:        receiptKind,
		Line:        p.Record.Line,
		Record:      p.Record.Raw,
		Seal:        p.claim.text,
	}
	for _, hash := range p.path {
		file.Proof = append(file.Proof, hash.String())
	}
	for _, data := range attachments {
		file.Attachments[ledger.Sum(data)] = data
	}
	text, err := json.Marshal(file, json.Deterministic(true))
	if err == nil && len(text) >= MaxReceiptSize {
		return nil, errors.New("the receipt would be over the limit of 1 GiB; leave its attachments out")
	}
	return append(text, '\n'), err
}

// Receipt is a record that is proved to be under a seal. It comes only from [OpenReceipt].
type Receipt struct {
	Record ledger.Record
	Seal   Seal

	attachments map[ledger.Digest][]byte
}

// OpenReceipt reads a receipt and verifies its signature, its proof and the
// hashes of its attachments. If one of those fails the error is a [*ProofError].
// White space in the JSON is ignored.
func OpenReceipt(r io.Reader, keys []PublicKey) (*Receipt, error) {
	file, err := readReceipt(r)
	if err != nil {
		return nil, err
	}
	claim, err := ParseClaim(file.Seal)
	if err != nil {
		return nil, proofErrorf("the receipt's seal is damaged: %v", err)
	}
	receipt := &Receipt{attachments: file.Attachments}
	if receipt.Seal, err = claim.Verify(keys); err != nil {
		return nil, err
	}
	path := make([]tlog.Hash, len(file.Proof))
	for i, text := range file.Proof {
		var ok bool
		if path[i], ok = parseHash(text); !ok {
			return nil, proofErrorf("step %d of the receipt's proof is not a SHA-256 hash in base64", i+1)
		}
	}
	raw, err := value.Canonical(file.Record)
	if err != nil || !isIncluded(path, claim, file.Line, raw) {
		return nil, proofErrorf("the record is not line %d of the sealed log: the record, "+
			"its line or its proof was changed", file.Line)
	}
	if receipt.Record, err = ledger.ParseRecord(file.Line, raw); err != nil {
		return nil, err
	}
	for _, hash := range receipt.Attachments() {
		if ledger.Sum(file.Attachments[hash]) != hash {
			return nil, proofErrorf("the receipt's attachment %s is %v", hash, ledger.ErrDamaged)
		}
	}
	return receipt, nil
}

func readReceipt(r io.Reader) (file receiptFile, err error) {
	text, err := textfile.ReadAll(r, MaxReceiptSize)
	if err != nil {
		return file, err
	}
	var header struct {
		Format int    `json:"format"`
		Kind   string `json:"kind"`
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return file, notAReceipt(err)
	}
	if header.Kind != receiptKind || header.Format < receiptFormat {
		return file, notAReceipt(nil)
	}
	if header.Format > receiptFormat {
		return file, fmt.Errorf("the receipt has format %d: %w", header.Format, ledger.ErrNewerFormat)
	}
	// Unknown members are rejected, because a file that is reported as verified must have no unchecked content.
	if err := json.Unmarshal(text, &file, json.RejectUnknownMembers(true)); err != nil {
		return file, notAReceipt(err)
	}
	return file, nil
}

// notAReceipt explains a decoding error to the recipient of a receipt, who may not be a programmer.
func notAReceipt(err error) error {
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("not a receipt: it is not JSON from byte %d on; it may have been cut short or edited",
			bad.ByteOffset+1)
	}
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && bad.JSONPointer != "" {
		return fmt.Errorf("not a receipt: it has a %.80q that no receipt has",
			strings.TrimPrefix(string(bad.JSONPointer), "/"))
	}
	return errors.New(`not a receipt: expected a JSON object with "format":1 and "kind":"receipt"`)
}

// Attachments returns the sorted hashes of the attachments inside. The seal
// covers only those that the record names, directly or through another attachment.
func (r *Receipt) Attachments() []ledger.Digest {
	hashes := make([]ledger.Digest, 0, len(r.attachments))
	for hash := range r.attachments {
		hashes = append(hashes, hash)
	}
	slices.SortFunc(hashes, func(a, b ledger.Digest) int { return slices.Compare(a[:], b[:]) })
	return hashes
}

// Get implements [ledger.Reader], so that a run can be replayed from the receipt alone.
func (r *Receipt) Get(_ context.Context, hash ledger.Digest) ([]byte, error) {
	data, ok := r.attachments[hash]
	if !ok {
		return nil, fmt.Errorf("attachment %s is not in the receipt: %w", hash, ledger.ErrMissing)
	}
	return data, nil
}
