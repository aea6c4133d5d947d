package postgres

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// classify sets the action and the purpose. A statement that is not understood is Work, which a replay checks fully.
func (a *analysis) classify() {
	t := a.tokens()
	if len(t) == 0 {
		a.is(actEmpty, proto.Housekeeping)
		return
	}
	first := t.next()
	if first.Kind != sqltext.Word {
		a.classifyRead(nil)
		return
	}
	switch first.Value {
	case "select":
		a.classifyRead(t)
	case "with":
		a.classifyRead(nil)
	case "show":
		a.classifyLookup()
	case "set":
		a.classifySet(t)
	case "begin", "start":
		t.takeAny("work", "transaction")
		if a.modes.read(t) {
			a.is(actBegin, proto.Housekeeping)
		}
	case "commit", "end":
		a.classifyEnd(t, actCommit, proto.Commit)
	case "rollback", "abort":
		a.classifyEnd(t, actRollback, proto.Rollback)
	case "copy":
		a.action = a.copy.read(t)
	case "update", "delete":
		t.until("current")
		if t.take("current", "of") {
			a.named(actFetch, proto.Work, t.next())
		}
	default:
		a.classifyNamed(first.Value, t)
	}
}

func (a *analysis) is(does action, purpose proto.Purpose) {
	a.action = does
	a.purpose = purpose
}

func (a *analysis) named(does action, purpose proto.Purpose, name sqltext.Token) {
	if isName(name) {
		a.is(does, purpose)
		a.name = name
	}
}

// answers makes the statement one that the responder answers with a tag.
func (a *analysis) answers(does action, tag string) {
	a.is(does, proto.Housekeeping)
	a.constant = &response{tag: tag}
}

// classifyNamed is for the statements about something that the connection has: a savepoint, a cursor and so on.
func (a *analysis) classifyNamed(verb string, t tokens) {
	if len(t) == 0 {
		return
	}
	last := t[len(t)-1]
	switch {
	case verb == "savepoint":
		a.named(actSavepoint, proto.Work, last)
	case verb == "release":
		a.named(actRelease, proto.Work, last)
	case verb == "declare":
		a.named(actDeclare, proto.Work, t[0])
	case verb == "fetch", verb == "move":
		a.named(actFetch, proto.Work, last)
	case verb == "close" && t.are("all"):
		a.answers(actCloseAll, "CLOSE CURSOR ALL")
	case verb == "close":
		a.named(actClose, proto.Work, last)
	case verb == "prepare" && t[0].Is("transaction") && last.Kind == sqltext.String && len(t) == 2:
		a.is(actPrepareTransaction, proto.Commit)
	case verb == "prepare":
		a.named(actPrepare, proto.Lookup, t[0])
		a.anywhere = a.action == actPrepare
	case verb == "execute":
		a.named(actExecute, proto.Work, t[0])
	case verb == "deallocate" && last.Is("all"):
		a.answers(actDeallocateAll, "DEALLOCATE ALL")
	case verb == "deallocate":
		a.answers(actDeallocate, "DEALLOCATE")
		a.name = last
	case verb == "discard" && t.are("all"):
		a.answers(actDiscardAll, "DISCARD ALL")
	case verb == "discard" && (t.are("plans") || t.are("sequences") || t.are("temp") || t.are("temporary")):
		a.answers(actConstant, "DISCARD "+strings.ToUpper(strings.TrimSuffix(last.Value, "orary")))
	case verb == "reset" && t.are("all"):
		a.answers(actResetAll, "RESET")
	case verb == "reset":
		a.purpose = proto.Setting
	case verb == "listen":
		a.named(actListen, proto.Subscribe, last)
	case verb == "unlisten" && t.are("*"):
		a.answers(actUnlistenAll, "UNLISTEN")
	case verb == "unlisten":
		a.named(actUnlisten, proto.Work, last)
	}
}

func (a *analysis) classifyEnd(t tokens, does action, purpose proto.Purpose) {
	t.takeAny("work", "transaction")
	a.chain = t.are("and", "chain")
	switch {
	case len(t) == 0, a.chain, t.are("and", "no", "chain"):
		a.is(does, purpose)
	case does == actRollback && t.take("to") && len(t) > 0:
		a.named(actRollbackTo, proto.Work, t[len(t)-1])
	}
}

func (a *analysis) classifySet(t tokens) {
	if t.are("session", "authorization", "default") {
		a.answers(actConstant, "SET")
		return
	}
	scope := t.takeAny("local", "session")
	switch {
	case t.take("transaction"):
		if a.modes.read(t) {
			a.answers(actSetTransaction, "SET")
		}
	case scope != "local" && !t.take("constraints"):
		a.purpose = proto.Setting
	}
}

// modes are those of a transaction, each in upper case after a space, or empty if it was not given.
type modes struct{ isolation, access, deferrable string }

// read reports whether t is a list of modes.
func (m *modes) read(t tokens) bool {
	mode := func(into *string, words ...string) bool {
		found := t.take(words...)
		if found {
			*into = " " + strings.ToUpper(strings.Join(words, " "))
		}
		return found
	}
	for len(t) > 0 {
		known := t.take(",") ||
			mode(&m.isolation, "isolation", "level", "serializable") ||
			mode(&m.isolation, "isolation", "level", "repeatable", "read") ||
			mode(&m.isolation, "isolation", "level", "read", "committed") ||
			mode(&m.isolation, "isolation", "level", "read", "uncommitted") ||
			mode(&m.access, "read", "only") || mode(&m.access, "read", "write") ||
			mode(&m.deferrable, "deferrable") || mode(&m.deferrable, "not", "deferrable")
		if !known {
			return false
		}
	}
	return true
}

// with returns m with those of other that were given.
func (m modes) with(other modes) modes {
	return modes{
		isolation:  cmp.Or(other.isolation, m.isolation),
		access:     cmp.Or(other.access, m.access),
		deferrable: cmp.Or(other.deferrable, m.deferrable),
	}
}

func (m modes) begin() string { return "BEGIN" + m.isolation + m.access + m.deferrable }

// classifyRead is for a query. list is what follows SELECT, if it starts with that.
func (a *analysis) classifyRead(list tokens) {
	if list != nil && len(a.Tables) == 0 {
		a.constant = constantAnswer(list)
		if a.constant != nil {
			a.is(actConstant, proto.Housekeeping)
			return
		}
		if setsSession(list) {
			a.purpose = proto.Setting
			return
		}
	}
	if a.Verb == "SELECT" && a.asksAboutServer() {
		a.classifyLookup()
	}
}

// classifyLookup is for a question about the server or its settings.
func (a *analysis) classifyLookup() {
	a.anywhere = true
	for _, token := range a.Tokens {
		namesSetting := a.Verb == "SHOW" || len(a.Tables) == 0 && token.Kind == sqltext.String
		if namesSetting && strings.Contains(token.Value, ".") {
			a.anywhere = false
			return // a setting such as app.tenant holds the service's own data
		}
		a.anywhere = a.anywhere && !strings.HasPrefix(token.Value, "transaction")
	}
	a.purpose = proto.Lookup
}

// constantAnswer returns the answer to a list of one constant, such as "1 AS ok", or else nil.
func constantAnswer(t tokens) *response {
	const voidOID = 2278
	if len(t) == 0 {
		return &response{description: describe(), rows: rows{data: appendRow(nil, nil), count: 1}, tag: "SELECT 1"}
	}
	c := textColumn("?column?")
	var text string
	t.take("pg_catalog", ".")
	switch {
	case t.take("pg_advisory_unlock_all", "(", ")"):
		c = column{name: "pg_advisory_unlock_all", oid: voidOID, size: 4, modifier: -1}
	case t.take("true"):
		c = column{name: c.name, oid: pgtype.BoolOID, size: 1, modifier: -1}
		text = "t"
	case len(t) > 0 && t[0].Kind == sqltext.String:
		text = t.next().Value
	default:
		token := t.next()
		n, err := strconv.ParseInt(token.Value, 10, 32)
		if token.Kind != sqltext.Number || err != nil {
			return nil
		}
		c = column{name: c.name, oid: pgtype.Int4OID, size: 4, modifier: -1}
		text = strconv.FormatInt(n, 10)
	}
	if t.take("as") && len(t) == 1 && isName(t[0]) {
		c.name = t.next().Value
	}
	if len(t) > 0 {
		return nil
	}
	one := rows{data: appendRow(nil, []cell{{textCell, text}}), count: 1}
	return &response{description: describe(c), rows: one, tag: "SELECT 1"}
}

// setsSession reports whether t is only calls of set_config that outlast the transaction.
func setsSession(t tokens) bool {
	for {
		t.take("pg_catalog", ".")
		if !t.take("set_config", "(") {
			return false
		}
		name := t.until(",")
		t.next()
		setting := t.until(",")
		if len(name) != 1 || len(setting) != 1 || !t.take(",", "false", ")") {
			return false
		}
		if !t.take(",") {
			return len(t) == 0
		}
	}
}

// asksAboutServer reports whether a query reads only the catalogs, or only calls functions that describe the server.
func (a *analysis) asksAboutServer() bool {
	if len(a.Tables) > 0 {
		isData := func(table string) bool { return !isCatalog(table) }
		return !a.MayWrite && !slices.ContainsFunc(a.Tables, isData) && !a.callsUsersFunction()
	}
	t := a.tokens()
	for i, token := range t[1:] {
		isLabel := t[i].Is("as") || t[i].Is("::")
		if token.Kind == sqltext.Param || isName(token) && !isLabel && !serverWords[token.Value] {
			return false
		}
	}
	return true
}

// callsUsersFunction reports whether a query calls a function that may do the service's own work.
func (a *analysis) callsUsersFunction() bool {
	return slices.ContainsFunc(a.Calls, func(name string) bool {
		return !catalogFunctions[name] && !strings.HasPrefix(name, "_pg_") && !strings.HasPrefix(name, "array_")
	})
}

// catalogFunctions are the built-in ones that drivers use on the catalogs, besides those that sqltext knows.
var catalogFunctions = setOf(`acldefault aclexplode ascii char_length chr current_schema dense_rank every initcap lag
	lead left mod octet_length oidvectortypes overlay quote_nullable rank reverse right shobj_description starts_with
	strpos translate`)

var serverWords = setOf(`as pg_catalog version current_schema current_schemas current_database current_catalog
	current_user session_user current_role current_setting pg_backend_pid pg_is_in_recovery pg_client_encoding
	getdatabaseencoding inet_server_addr inet_server_port to_regtype true false null`)

// isCatalog reports whether a table describes the schema or the server. Views of what is happening, such as pg_locks,
// are not counted. Nor is every name that starts with pg_, since users' tables do too.
func isCatalog(table string) bool {
	return strings.HasPrefix(table, "information_schema.") || catalogs[strings.TrimPrefix(table, "pg_catalog.")]
}

var catalogs = setOf(`pg_aggregate pg_am pg_amop pg_amproc pg_attrdef pg_attribute pg_auth_members pg_authid
	pg_available_extension_versions pg_available_extensions pg_cast pg_class pg_collation pg_constraint pg_conversion
	pg_database pg_db_role_setting pg_default_acl pg_depend pg_description pg_enum pg_event_trigger pg_extension
	pg_foreign_data_wrapper pg_foreign_server pg_foreign_table pg_index pg_indexes pg_inherits pg_language pg_matviews
	pg_namespace pg_opclass pg_operator pg_opfamily pg_partitioned_table pg_policies pg_policy pg_proc pg_publication
	pg_publication_namespace pg_publication_rel pg_range pg_rewrite pg_roles pg_rules pg_sequence pg_settings
	pg_shdescription pg_statistic_ext pg_tables pg_tablespace pg_timezone_abbrevs pg_timezone_names pg_trigger
	pg_ts_config pg_ts_dict pg_type pg_user pg_views`)

func setOf(words string) map[string]bool {
	set := make(map[string]bool)
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
