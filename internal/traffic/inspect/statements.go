package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A Statement holds the parts of a call to a database that are safe to show.
type Statement struct {
	Text    string  `json:"text"` // with no values; empty if no request was seen
	Purpose Purpose `json:"purpose"`
	// Transaction counts from 1 on the connection. It is 0 for a statement that is committed by itself.
	Connection  int64 `json:"connection"`
	Transaction int   `json:"transaction"`
	Rows        int   `json:"rows"`
	Failed      bool  `json:"failed"`
	// Error is the code of the error, if the statement failed and its protocol has codes.
	Error    string `json:"error,omitzero"`
	Answered bool   `json:"-"`
}

// A Purpose is the name of a [proto.Purpose].
type Purpose string

// Push is the purpose of a message that the server sent unasked.
const Push Purpose = "push"

var purposes = map[proto.Purpose]Purpose{
	proto.Work:         "work",
	proto.Housekeeping: "housekeeping",
	proto.Lookup:       "lookup",
	proto.Setting:      "setting",
	proto.Commit:       "commit",
	proto.Rollback:     "rollback",
	proto.Wait:         "wait",
	proto.Subscribe:    "subscribe",
	proto.Push:         Push,
}

// Routine reports whether such a statement is about the connection or the server, and not about the service's data.
// A list for people leaves those out, unless they failed.
func (p Purpose) Routine() bool {
	return p == purposes[proto.Housekeeping] || p == purposes[proto.Lookup]
}

// HasRows reports whether it says something that such a statement had no rows, as it does not of a commit.
func (p Purpose) HasRows() bool { return p == purposes[proto.Work] || p == purposes[proto.Wait] }

// Routine reports whether a list for people leaves the operation out.
func (o *Operation) Routine() bool {
	return o.Statement != nil && o.Statement.Purpose.Routine() && !o.Statement.Failed && o.State == recording.Complete
}

// isCounted reports whether a statement counts among those that a request makes.
func isCounted(p proto.Purpose) bool {
	return p == proto.Work || p == proto.Wait || p == proto.Subscribe
}

const (
	// maxStatements bounds the distinct statements that a report lists, and maxDatabases their servers.
	maxStatements = 1000
	maxDatabases  = 100
	// maxText bounds a statement's text, which for a migration or a bulk insert can be megabytes.
	maxText = 2000
)

func statementOf(op *recording.Operation, s proto.Statement) *Statement {
	described := &Statement{Purpose: purposes[proto.Work], Connection: op.Connection, Answered: s.HasResponse()}
	if s.HasRequest() {
		described.Text = text.Shorten(s.Text(), maxText)
		described.Purpose = purposes[s.Purpose()]
		described.Transaction = s.Transaction()
	}
	if s.HasResponse() {
		described.Rows = s.Rows()
		described.Failed = s.Failed()
	}
	if described.Failed {
		const longestCode = 40
		code := s.ResponseValue(recording.Limits{}).Field("error").Field("code").Text()
		described.Error = text.Shorten(code, longestCode)
	}
	return described
}

// A Database is a server that the service sent statements to.
type Database struct {
	Protocol    string `json:"protocol"`
	Destination string `json:"destination"`
	Count       int    `json:"count"` // of all its statements
	// Statements are the distinct ones, the most frequent first. Unlisted counts those that are not among the first
	// maxStatements of the recording.
	Statements []*StatementCount `json:"statements"`
	Unlisted   int               `json:"unlisted,omitzero"`

	byKey map[statementKey]*StatementCount
}

// A StatementCount adds up the statements that differ only in their values.
type StatementCount struct {
	Text    string          `json:"text"`
	Purpose Purpose         `json:"purpose"`
	State   recording.State `json:"state"`
	Reason  string          `json:"reason,omitzero"` // why the first one's state is not complete
	Count   int             `json:"count"`
	Rows    int             `json:"rows"`
	Errors  int             `json:"errors"`
	// Took is their time in all.
	Took Milliseconds `json:"duration_ms"`
}

// Routine reports whether a list for people leaves the statement out.
func (s *StatementCount) Routine() bool {
	return s.Purpose.Routine() && s.Errors == 0 && s.State == recording.Complete
}

// Milliseconds is a duration that JSON gives in milliseconds.
type Milliseconds time.Duration

// Duration returns m as a duration.
func (m Milliseconds) Duration() time.Duration { return time.Duration(m) }

// MarshalJSON implements json.Marshaler.
func (m Milliseconds) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(m)/float64(time.Millisecond), 'f', -1, 64), nil
}

type statementKey struct {
	text    string
	purpose Purpose
	state   recording.State
}

// databaseSurvey gathers the statements of a recording.
type databaseSurvey struct {
	byOrigin map[string]*Database
	listed   int
}

// add counts a statement, and reports whether its database is listed.
func (s *databaseSurvey) add(o Operation) bool {
	database := s.byOrigin[o.Destination]
	if database == nil && len(s.byOrigin) == maxDatabases {
		return false
	}
	if database == nil {
		// The strings of an operation share the memory of its whole line.
		database = &Database{
			Protocol:    strings.Clone(o.Protocol),
			Destination: strings.Clone(o.Destination),
			byKey:       map[statementKey]*StatementCount{},
		}
		s.byOrigin[database.Destination] = database
	}
	database.Count++
	key := statementKey{o.Statement.Text, o.Statement.Purpose, o.State}
	count := database.byKey[key]
	if count == nil && s.listed == maxStatements {
		database.Unlisted++
		return true
	}
	if count == nil {
		key.text = strings.Clone(key.text)
		key.state = recording.State(strings.Clone(string(key.state)))
		count = &StatementCount{Text: key.text, Purpose: key.purpose, State: key.state, Reason: strings.Clone(o.Reason)}
		database.byKey[key] = count
		s.listed++
	}
	count.Count++
	count.Rows += o.Statement.Rows
	count.Took += o.Duration
	if o.Statement.Failed {
		count.Errors++
	}
	return true
}

func (s *databaseSurvey) finish() []*Database {
	for _, database := range s.byOrigin {
		database.Statements = slices.SortedFunc(maps.Values(database.byKey), func(a, b *StatementCount) int {
			return cmp.Or(
				cmp.Compare(b.Count, a.Count),
				cmp.Compare(a.Text, b.Text),
				cmp.Compare(a.State, b.State),
				cmp.Compare(a.Purpose, b.Purpose),
			)
		})
	}
	return slices.SortedFunc(maps.Values(s.byOrigin), func(a, b *Database) int {
		return cmp.Compare(a.Destination, b.Destination)
	})
}

// StatementsMade says how many statements the requests of an endpoint made, each. It counts those that read or write
// the service's data.
type StatementsMade struct {
	// Least is among the requests that are not Uncertain, if there are any.
	Least int `json:"least"`
	Most  int `json:"most"`
	Total int `json:"total"`
	// Uncertain counts the requests that may have made others too.
	Uncertain int `json:"uncertain"`

	requests int
}

func (m *StatementsMade) add(own, possible int) {
	certain := possible == 0
	noneCertain := m.Uncertain == m.requests
	switch {
	case m.requests == 0, certain && noneCertain:
		m.Least = own
	case certain, noneCertain:
		m.Least = min(m.Least, own)
	}
	m.Most = max(m.Most, own)
	m.Total += own
	m.requests++
	if !certain {
		m.Uncertain++
	}
}

// String returns a text such as "3" or "1-21". It ends in "+" if some requests may have made more.
func (m StatementsMade) String() string {
	count := strconv.Itoa(m.Least)
	if m.Most > m.Least {
		count += "-" + strconv.Itoa(m.Most)
	}
	if m.Uncertain > 0 {
		count += "+"
	}
	return count
}
