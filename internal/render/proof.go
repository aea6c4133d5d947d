package render

import (
	"bufio"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/receipt"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/outcome"
)

// KeyJSON returns the JSON of "reprise keygen".
func KeyJSON(key seal.PublicKey) any {
	return struct {
		ID        string `json:"id"`
		PublicKey string `json:"public_key"`
	}{key.ID(), key.String()}
}

// SealJSON returns the JSON of "reprise seal".
func SealJSON(claim seal.Claim) any {
	type report struct {
		Origin  string `json:"origin"`
		Records int64  `json:"records"`
		Root    string `json:"root"`
		Seal    string `json:"seal"`
	}
	return report{Origin: claim.Origin, Records: claim.Size, Root: claim.Root.String(), Seal: claim.Text()}
}

// A ReceiptCheckReport is the JSON of "reprise receipt verify". OK is true exactly when the command exits 0.
type ReceiptCheckReport struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitzero"`

	Line    int64          `json:"line,omitzero"`
	Record  jsontext.Value `json:"record,omitzero"`
	Origin  string         `json:"origin,omitzero"`
	Records int64          `json:"records,omitzero"` // that the seal covers
	Signer  string         `json:"signer,omitzero"`

	Replayed   bool             `json:"replayed"`
	Replay     *reprise.Verdict `json:"replay,omitzero"`
	Input      jsontext.Value   `json:"input,omitzero"`
	Output     jsontext.Value   `json:"output,omitzero"`
	Files      []string         `json:"files,omitempty"` // the names of the rule's files that are inside
	NotChecked []string         `json:"not_checked"`
}

// ReceiptCheckJSON returns the JSON of a receipt whose proof is valid.
func ReceiptCheckJSON(c *receipt.Checked) *ReceiptCheckReport {
	verdict, reason := c.Verdict()
	r := &ReceiptCheckReport{
		OK:      verdict == outcome.Passed,
		Error:   reason,
		Line:    c.Record.Line,
		Record:  c.Record.Raw,
		Origin:  c.Seal.Origin,
		Records: c.Seal.Size,
		Signer:  c.Seal.Signer.ID(),
		Replay:  c.Replay,
	}
	if !r.OK {
		return r
	}
	r.Replayed = c.Replay != nil && c.Replay.Outcome == outcome.Passed
	r.NotChecked = c.NotChecked()
	for _, file := range c.Files {
		r.Files = append(r.Files, file.Name)
	}
	if c.Journal != nil {
		r.Input = c.Journal.Input
		r.Output = c.Journal.Output
	}
	return r
}

// ReceiptCheck writes the report of a receipt that passed.
func ReceiptCheck(w io.Writer, c *receipt.Checked) error {
	r := ReceiptCheckJSON(c)
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, green("ok:"),
		escapef("the record is line %d of %d in %s, sealed by %s", r.Line, r.Records, r.Origin, r.Signer))
	if r.Replayed {
		fmt.Fprintln(out, green("ok:"), "the run was replayed, and gave the recorded output")
	}
	writeRun(out, &ShownRun{
		Line:        r.Line,
		Hash:        c.Record.Hash,
		Record:      r.Record,
		Input:       r.Input,
		Output:      r.Output,
		Unavailable: "it is not in the receipt",
		Run:         c.Run,
		Journal:     c.Journal,
	})
	for _, file := range c.Files {
		fmt.Fprintf(out, "%s %s (%s)\n", faint("rule has "), file.Name, humanize.IBytes(uint64(file.Bytes)))
	}
	writeNotChecked(out, r.NotChecked)
	return out.Flush()
}
