package postgres

import (
	"hash/maphash"
	"strings"
	"sync"

	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// An analysis is what one statement's SQL says. It never changes.
type analysis struct {
	*sqltext.Statement
	options sqltext.Options
	action  action
	purpose proto.Purpose // within a transaction

	// anywhere is true for a Lookup whose answer does not depend on the transaction. A driver makes one in whichever
	// transaction first needs it.
	anywhere bool

	modes    modes       // of actBegin and actSetTransaction
	chain    bool        // a commit or a rollback starts another transaction
	copy     copyOptions // of actCopyIn and actCopyOut
	constant *response   // the answer of actConstant
	// name is that of the savepoint, cursor, prepared statement or channel.
	name sqltext.Token
}

// An action is what a statement does to its connection.
type action uint8

const (
	actNone action = iota
	actEmpty
	actConstant // a health check or a reset whose answer is known
	actBegin
	actSetTransaction
	actCommit
	actRollback
	actPrepareTransaction
	actSavepoint
	actRelease
	actRollbackTo
	actDeclare
	actFetch // FETCH, MOVE, or a write to the row at a cursor
	actClose
	actCloseAll
	actPrepare
	actExecute
	actDeallocate
	actDeallocateAll
	actDiscardAll
	actResetAll
	actListen
	actUnlisten
	actUnlistenAll
	actCopyIn
	actCopyOut
)

// endsFailure reports whether the server accepts the statement in a transaction that has failed.
func (a *analysis) endsFailure() bool {
	return a.endsTransaction() || a.action == actRollbackTo || a.action == actEmpty
}

func (a *analysis) endsTransaction() bool {
	return a.action == actCommit || a.action == actRollback || a.action == actPrepareTransaction
}

func (a *analysis) namesChannel() bool {
	return a.Verb == "LISTEN" || a.Verb == "UNLISTEN" || a.Verb == "NOTIFY"
}

// noSQL is the analysis of a request that has none.
var noSQL = &analysis{Statement: sqltext.Parse("", sqltext.Options{})}

func (a *analysis) weight() int { return 256 + 2*len(a.SQL) + 48*len(a.Tokens) + 80*len(a.Literals) }

// withName returns the statement with another name in place of its own.
func (a *analysis) withName(name string) *analysis {
	return analyze(a.SQL[:a.name.Start]+name+a.SQL[a.name.End:], a.options)
}

// analyses keeps those of recent statements, in two generations of bounded weight.
var analyses struct {
	sync.Mutex
	newer, older map[analysisKey]*analysis
	weight       int // of newer
	// seen has the hashes of recent statements with literals. Most of those never come again, and keeping them
	// would only push out the others and make work for the collector.
	seen [1 << 12]uint64
}

type analysisKey struct {
	sql     string
	options sqltext.Options
}

const analysesWeight = 4 << 20

// analyze returns the analysis of one statement. It does not keep sql's memory.
func analyze(sql string, options sqltext.Options) *analysis {
	key := analysisKey{sql, options}
	analyses.Lock()
	a := analyses.newer[key]
	old := analyses.older[key]
	analyses.Unlock()
	if a != nil {
		return a
	}
	a = old
	if a == nil {
		a = &analysis{Statement: sqltext.Parse(strings.Clone(sql), options), options: options}
		a.classify()
	}
	if a.weight() < analysesWeight/8 {
		remember(a)
	}
	return a
}

func remember(a *analysis) {
	analyses.Lock()
	defer analyses.Unlock()
	if len(a.Literals) > 0 {
		hash := maphash.String(hashSeed, a.SQL)
		if slot := &analyses.seen[hash%uint64(len(analyses.seen))]; *slot != hash {
			*slot = hash
			return
		}
	}
	if analyses.newer == nil || analyses.weight > analysesWeight {
		analyses.older = analyses.newer
		analyses.newer = make(map[analysisKey]*analysis, len(analyses.older))
		analyses.weight = 0
	}
	analyses.newer[analysisKey{a.SQL, a.options}] = a
	analyses.weight += a.weight()
}

// splitQuery appends the SQL of each statement of a simple query. One that has none counts as one empty statement.
func splitQuery(dst []string, sql string, options sqltext.Options) []string {
	if single := strings.TrimRight(sql, "; \t\r\n"); !strings.Contains(single, ";") {
		return append(dst, single)
	}
	spans := sqltext.Split(sql, options)
	if len(spans) == 0 {
		return append(dst, sql)
	}
	for _, span := range spans {
		dst = append(dst, sql[span.Start:span.End])
	}
	return dst
}

// tokens reads a statement's tokens from the front.
type tokens []sqltext.Token

// take consumes the words or the punctuation, if they all come next.
func (t *tokens) take(words ...string) bool {
	if len(*t) < len(words) {
		return false
	}
	for i, word := range words {
		if !(*t)[i].Is(word) {
			return false
		}
	}
	*t = (*t)[len(words):]
	return true
}

// takeAny consumes one of the words, and returns it or "".
func (t *tokens) takeAny(words ...string) string {
	for _, word := range words {
		if t.take(word) {
			return word
		}
	}
	return ""
}

// next consumes any token. After the last it returns the zero token.
func (t *tokens) next() (token sqltext.Token) {
	if len(*t) > 0 {
		token = (*t)[0]
		*t = (*t)[1:]
	}
	return token
}

// are reports whether the words are all that is left.
func (t tokens) are(words ...string) bool { return t.take(words...) && len(t) == 0 }

// until consumes and returns the tokens before the first of the stops that is outside all brackets.
func (t *tokens) until(stops ...string) tokens {
	all := *t
	depth := 0
	for len(*t) > 0 {
		if rest := *t; depth == 0 && rest.takeAny(stops...) != "" {
			break
		}
		switch token := t.next(); {
		case token.Is("("), token.Is("["):
			depth++
		case token.Is(")"), token.Is("]"):
			depth--
		}
	}
	return all[:len(all)-len(*t)]
}

func (a *analysis) tokens() tokens {
	t := tokens(a.Tokens)
	for len(t) > 0 && t[len(t)-1].Is(";") {
		t = t[:len(t)-1]
	}
	return t
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func isName(token sqltext.Token) bool {
	return token.Kind == sqltext.Word || token.Kind == sqltext.QuotedName
}
