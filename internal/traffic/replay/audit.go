package replay

import (
	"context"

	"github.com/go-json-experiment/json"

	"github.com/reprise/reprise/internal/build"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

// verdictRecord is the members of a record of kind "replay": hashes and counts, and no payload.
type verdictRecord struct {
	RecordingID     string         `json:"recording_id"`
	RecordingSHA256 string         `json:"recording_sha256"`
	Checked         bool           `json:"checked"`
	Verdict         Verdict        `json:"verdict"`
	Counts          outcome.Counts `json:"counts"`
	Dependencies    Dependencies   `json:"dependencies"`
	Isolated        bool           `json:"isolated"`
	Forwards        int            `json:"forwards"`
	Stopped         bool           `json:"stopped"`
	Strict          bool           `json:"strict"`
	SignIn          bool           `json:"sign_in,omitzero"`
	Clock           Clock          `json:"clock"`
	// Calibration is true if the verdict is on the recorded build itself, with whatever varied excused.
	Calibration    bool   `json:"calibration,omitzero"`
	BaselineSHA256 string `json:"baseline_sha256,omitempty"`
	// Comparison settings weaken a pass, so the record has their number and their hash.
	Settings       int    `json:"rules"`
	SettingsSHA256 string `json:"rules_sha256"`
	Version        string `json:"version"`
}

// appendVerdict appends the verdict to the audit log, and notes its place in the report.
func (r *run) appendVerdict(ctx context.Context, log *ledger.Log, report *Report) error {
	baselineSHA256 := ""
	if report.Baseline != nil {
		baselineSHA256 = report.Baseline.SHA256
	}
	members, err := json.Marshal(verdictRecord{
		SignIn:          r.opts.Allowed.SignIn,
		Clock:           report.Clock,
		Calibration:     report.Calibration,
		BaselineSHA256:  baselineSHA256,
		RecordingID:     report.Recording.ID,
		RecordingSHA256: report.Recording.SHA256,
		Checked:         report.Recording.Checked,
		Verdict:         report.Verdict,
		Counts:          report.Counts,
		Dependencies:    report.Dependencies,
		Isolated:        report.Isolated,
		Forwards:        len(r.forwards),
		Stopped:         report.Stopped != "",
		Strict:          r.opts.Strict,
		Settings:        len(report.Settings),
		SettingsSHA256:  settingsDigest(report.Settings).String(),
		Version:         build.Version(),
	})
	if err == nil {
		members, err = value.Canonical(members)
	}
	if err != nil {
		return err
	}
	places, err := log.Append(ctx, ledger.Draft{Kind: "replay", Members: members})
	if err != nil {
		return err
	}
	report.Record = &RecordPlace{Log: log.String(), Line: places[0].Line, SHA256: places[0].Hash.String()}
	return nil
}

// settingsDigest hashes the canonical JSON of a list of [kind, route, path].
func settingsDigest(settings []compare.Usage) ledger.Digest {
	list := make([]value.Value, len(settings))
	for i, s := range settings {
		list[i] = value.List([]value.Value{value.Text(string(s.Kind)), value.Text(s.Route), value.Text(s.Path)})
	}
	return ledger.Sum(value.AppendJSON(nil, value.List(list)))
}
