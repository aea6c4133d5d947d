package replay

import (
	"strconv"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/baseline"
	"github.com/reprise/reprise/internal/traffic/compare"
)

// A Report is all that a replay found, as plain data. Unless values were asked for, it holds no body,
// no query and no header's value. Its text comes from recorded traffic, so it must be escaped before it is shown.
type Report struct {
	Verdict   Verdict `json:"verdict"`
	Recording Subject `json:"recording"`
	Executed  bool    `json:"executed"`
	Isolated  bool    `json:"isolated"`
	// Clock is the time that the service saw.
	Clock Clock `json:"clock,omitempty"`
	// Calibration is true if the target was taken to be the recorded build. Baseline is then the one that was saved,
	// and otherwise the one that was used.
	Calibration bool          `json:"calibration,omitzero"`
	Baseline    *BaselineInfo `json:"baseline,omitzero"`
	// Stopped says why the replay ended early, if it did.
	Stopped string `json:"stopped,omitempty"`
	// MissingGates is what a dry run lacks. Refused is set if it was meant to be executed.
	Refused      bool      `json:"refused,omitzero"`
	MissingGates []string  `json:"missing_gates,omitempty"`
	Targets      []Mapping `json:"targets,omitempty"`
	Seconds      float64   `json:"seconds"`

	// Counts has every inbound operation, and each call to a dependency that is wrong or could not be checked.
	Counts       outcome.Counts `json:"counts"`
	Denied       []Denial       `json:"denied,omitempty"`
	Dependencies Dependencies   `json:"dependencies"`
	// Forwarded is set if a port or a socket was.
	Forwarded *Forwarded `json:"forwarded,omitzero"`
	// Groups has all that did not pass, by cause: the worst outcome first, and then the most frequent.
	Groups []Group `json:"groups"`
	// Results has the same results singly, in recorded order, if Options.KeepResults asked for that.
	Results []Result `json:"results"`

	Routes      []RouteStats    `json:"routes,omitempty"`
	Settings    []compare.Usage `json:"rules,omitempty"`
	Excused     []Excused       `json:"excused,omitempty"`
	Bindings    []Binding       `json:"bindings,omitempty"`
	Habits      []Habit         `json:"habits,omitempty"`
	NotCompared []Redaction     `json:"not_compared,omitempty"`
	Proposals   []Proposal      `json:"proposals,omitempty"`

	Warnings []string `json:"warnings,omitempty"`
	Hints    []string `json:"hints,omitempty"`
	// Record is the place of the verdict in the data directory's audit log.
	Record *RecordPlace `json:"record,omitzero"`

	Facts Facts `json:"-"`
}

// Facts are what a caller needs, besides the rest of a report, in order to suggest next steps.
type Facts struct {
	// Lacking has the first secrets for want of which an operation was inconclusive.
	Lacking []LackingSecret
	// UnsentWrites counts the writes that are inconclusive because they were not sent.
	UnsentWrites int64
	SendsWrites  bool
	// RecorderStartedService is true if the recorder ran the service, and so would have seen its calls.
	RecorderStartedService bool
}

// A LackingSecret is one that the user could supply.
type LackingSecret struct {
	Label string
	User  string // whose it is, if the request says
	Place string // where the recording has it
}

// BaselineInfo identifies a baseline.
type BaselineInfo struct {
	File    string `json:"file"`
	SHA256  string `json:"sha256"`
	Entries int    `json:"entries"`
	Skips   int    `json:"skips"`
}

// Excused is a place in a route's messages at which Count values differed from the recorded ones, and were accepted.
type Excused struct {
	Route     string              `json:"route"`
	Direction recording.Direction `json:"direction"`
	Path      string              `json:"path"`
	Why       compare.Why         `json:"why"`
	Count     int64               `json:"count"`
}

// A Habit is a statement that was extra or missing Count times, and was accepted because the calibration saw the same.
type Habit struct {
	baseline.Statement `json:",inline"`
	Count              int64 `json:"count"`
}

// A Verdict is a replay's result in one word.
type Verdict string

// The verdicts.
const (
	VerdictPassed       = Verdict(outcome.Passed)
	VerdictFailed       = Verdict(outcome.Failed)
	VerdictInconclusive = Verdict(outcome.Inconclusive)
	VerdictDryRun       = Verdict("dry-run")
)

// Subject identifies the recording.
type Subject struct {
	Name   string `json:"name"`
	ID     string `json:"id"`
	SHA256 string `json:"sha256"`
	// Checked is true if the audit log has the recording's record, with this hash.
	Checked     bool `json:"checked"`
	Interrupted bool `json:"interrupted"`
	Inbound     int  `json:"inbound"`
	Outbound    int  `json:"outbound"`
	Lost        int  `json:"lost"`
}

// A Mapping is where one recorded service's operations went.
type Mapping struct {
	Recorded string `json:"recorded"`
	Target   string `json:"target"`
}

// A Denial counts the operations that were not sent because of their class.
type Denial struct {
	Class Class  `json:"effect"`
	Count int    `json:"count"`
	Flag  string `json:"flag,omitempty"` // the option that would allow them, if any does
}

// Dependencies counts the service's outbound calls.
type Dependencies struct {
	// Live is true if the target's calls were neither answered nor seen.
	Live bool `json:"live"`
	answer.Counts
}

// A Cause is what several results can have in common.
type Cause struct {
	Outcome   outcome.Outcome     `json:"outcome"`
	Direction recording.Direction `json:"direction"`
	Method    string              `json:"method"`
	// Route is a path with {id} for each part that varies, after its host if the recording has several
	// services or the call is outbound.
	Route string `json:"route"`
	// Request is, for a statement, the method and the route of the request that made it.
	Request string   `json:"request,omitempty"`
	Class   Class    `json:"effect,omitempty"`
	Reason  string   `json:"reason"`
	Paths   []string `json:"paths"`
}

// statusChanged reports whether the first difference is in the status.
func (c *Cause) statusChanged() bool { return len(c.Paths) > 0 && c.Paths[0] == "status" }

// A Result is one operation, or one call, that did not pass.
type Result struct {
	Seq     Seq `json:"seq"`
	*Cause  `json:",inline"`
	*Detail `json:",inline"` // nil where there is none, and for all but the first results of a long list
}

// A Seq is an operation's place in the recording. It is 0, and null in JSON, for a result that is not in the recording.
type Seq int

// MarshalJSON implements json.Marshaler.
func (s Seq) MarshalJSON() ([]byte, error) {
	if s == 0 {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(s), 10), nil
}

// Detail is what is particular to one result.
type Detail struct {
	// Path is the request's own, after its origin if it is outbound.
	Path        string               `json:"path,omitempty"`
	Differences []compare.Difference `json:"differences,omitempty"`
	// SkippedWrite is the write that a mismatch follows.
	SkippedWrite Seq `json:"skipped_write,omitzero"`
	// RacingWrite is a write that the operation overlapped when it was recorded.
	RacingWrite Seq `json:"racing_write,omitzero"`
	// DependsOn is an operation that should have given it a secret, or a write that may have left another state.
	DependsOn Seq `json:"depends_on,omitzero"`
	// During is the inbound operation that was in flight when a call was made or recorded, if there was just one.
	During Seq `json:"during,omitzero"`
	// Rivals are other requests that were in flight when a statement was recorded, and may have made it.
	Rivals []int `json:"rivals,omitempty"`
	// Statement is the SQL or the command, without its values.
	Statement string `json:"statement,omitempty"`
	Nearest   *Call  `json:"nearest,omitzero"`
}

// A Call is a recorded call to a dependency.
type Call struct {
	Seq       Seq    `json:"seq"`
	Method    string `json:"method"`
	URL       string `json:"url"` // without its query
	Statement string `json:"statement,omitempty"`
}

// A Group is the results that have one cause. Its paths have wildcards for indexes and ids.
type Group struct {
	Cause `json:",inline"`
	Count int64 `json:"count"`
	// First is its earliest result, and Seqs the first few.
	First Result `json:"first"`
	Seqs  []Seq  `json:"seqs"`
}

// RouteStats are the outcomes and latencies of one route.
type RouteStats struct {
	Method string         `json:"method"`
	Route  string         `json:"route"`
	Counts outcome.Counts `json:"counts"`
	// Recorded and Replayed cover the same operations: those that got a response.
	Recorded Latency `json:"recorded,omitzero"`
	Replayed Latency `json:"replayed,omitzero"`
}

// Latency is the time from a request's first byte to its response's last, in milliseconds. The
// percentiles are accurate to about 3%.
type Latency struct {
	P50 float64 `json:"p50_ms"`
	P95 float64 `json:"p95_ms"`
	Max float64 `json:"max_ms"`
}

// A Redaction is a path that could not be compared in Count responses or outbound calls, because the recording has no
// fingerprint of its secret.
type Redaction struct {
	Path      string              `json:"path"`
	Direction recording.Direction `json:"direction"`
	Count     int64               `json:"count"`
}

// A Binding is a place in a route's messages at which Count fresh values were bound.
type Binding struct {
	Route string `json:"route"`
	Path  string `json:"path"`
	Count int64  `json:"count"`
}

// A Proposal is a comparison setting that would have hidden a difference in Count results of a route.
type Proposal struct {
	Route string       `json:"route"`
	Kind  compare.Kind `json:"kind"`
	Path  string       `json:"path"`
	Count int64        `json:"count"`
}

// RecordPlace identifies a record of an audit log.
type RecordPlace struct {
	Log    string `json:"log"`
	Line   int64  `json:"line"`
	SHA256 string `json:"sha256"`
}
