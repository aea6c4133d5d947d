package sqltext

import "strings"

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// reserved has the keywords that cannot name a column or a table unless they are quoted.
var reserved = setOf(`all and any array as asc asymmetric both case cast check collate column constraint create cross
	current_catalog current_date current_role current_schema current_time current_timestamp current_user default
	deferrable desc distinct do else end except false fetch for foreign from full grant group having ilike in inner
	intersect into is isnull join lateral leading left like limit localtime localtimestamp natural not notnull null
	offset on only or order outer overlaps placing primary references returning right select session_user similar some
	symmetric table tablesample then to trailing true union unique user using variadic when where window with`)

// upperKeywords saves folding the commonest words.
var upperKeywords = func() map[string]string {
	words := map[string]string{}
	for _, set := range []map[string]bool{reserved, setOf("insert update delete set values by begin commit count")} {
		for word := range set {
			words[strings.ToUpper(word)] = word
		}
	}
	return words
}()

// beforeGroup has the words that are not reserved and that a parenthesis follows without being a call.
var beforeGroup = setOf("values set conflict over filter by between exists materialized key row zone")

// readingVerbs start the statements that change no data, unless something inside them does.
var readingVerbs = setOf(`select values table show set reset begin start commit end rollback abort savepoint release
	declare fetch move close prepare deallocate discard listen unlisten explain lock copy`)

// writingFunctions are built in, and change data wherever they are called.
var writingFunctions = setOf(`nextval setval pg_notify lo_create lo_creat lo_import lo_unlink lo_put lo_from_bytea
	lowrite lo_truncate pg_terminate_backend pg_cancel_backend pg_logical_emit_message dblink_exec`)

// readingFunctions are built in and change no data. Types that take a size look like calls, and are here too.
var readingFunctions = setOf(`abs age array_agg array_length array_position array_to_json array_to_string avg bit
	bool_and bool_or btrim cardinality ceil char character clock_timestamp coalesce col_description concat concat_ws
	convert_from convert_to count crypt current_database current_schemas current_setting currval date date_part
	date_trunc decimal decode digest encode extract floor format format_type gen_random_bytes gen_random_uuid gen_salt
	generate_series generate_subscripts greatest hashtext hashtextextended hmac inet_client_addr inet_server_addr
	inet_server_port interval lastval least length lower lpad ltrim max md5 min now nullif numeric obj_description
	plainto_tsquery position postgis_lib_version postgis_version power quote_ident quote_literal random repeat replace
	round row_number row_to_json rpad rtrim set_config sha256 split_part sqrt statement_timestamp string_agg
	string_to_array substr substring sum time timestamp timestamptz timezone transaction_timestamp trim trunc
	txid_current unnest upper uuid_generate_v4 varchar varying version websearch_to_tsquery`)

var readingPrefixes = []string{"pg_", "json_", "jsonb_", "to_", "regexp_", "make_", "has_", "st_"}

func onlyReads(function string) bool {
	for _, prefix := range readingPrefixes {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return readingFunctions[function]
}

// measures are the functions whose result is another kind of thing than their argument.
var measures = setOf("count length char_length octet_length cardinality array_length extract date_part position strpos")
