package pgvalue

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/test/testserver"
)

// samples has expressions for each type. n runs from 1 to 200, and r is a random number from -1 to 1.
var samples = map[string][]string{
	"bool":  {"n % 2 = 0"},
	"int2":  {"r * 32767"},
	"int4":  {"r * 2147483647"},
	"int8":  {"r * 9e18", "'-9223372036854775808'"},
	"oid":   {"(abs(r) * 4294967295)::int8"},
	"bytea": {"sha256(n::text::bytea)", "''"},
	"uuid":  {"md5(n::text)"},
	"text":  {"chr(n) || 'é'", "''", "'null'"},
	"name":  {"'a b'"},
	"json":  {`'{"a": 1 }'`},
	"jsonb": {`'{"b": [1.0], "a": null}'`},
	"float4": {
		"r * 10 ^ (n % 60 - 30)", "10 ^ (n % 7)", "'NaN'", "'-Infinity'", "'-0'",
	},
	"float8": {"r * 10 ^ (n - 100)", "10 ^ (n % 20)", "'NaN'", "'Infinity'", "0"},
	"numeric": {
		"round(r::numeric * 10::numeric ^ (n % 40 - 20), n % 23)", "10::numeric ^ (n - 100)", "'NaN'", "'-Infinity'",
		"0.000",
	},
	"date":        {"date '2000-01-01' + (r * 2e6)::int", "'infinity'", "'-infinity'", "'0001-12-31 BC'"},
	"time":        {"time '12:00' + r * interval '12 hours'", "'24:00'"},
	"timetz":      {"timetz '12:00+05:30' + r * interval '12 hours'", "'01:02:03-08'"},
	"timestamp":   {"timestamp '2000-01-01' + r * interval '4000 years'", "'infinity'", "'1999-12-31 23:59:59.5'"},
	"timestamptz": {"timestamptz '2000-01-01' + r * interval '30 years'", "'-infinity'", "'294000-01-01'"},
	"interval": {
		"make_interval(n % 3 - 1, n % 5 - 2, 0, n % 7 - 3, secs => round(r * (n % 2) * 1e9) / 1000)", "'0'", "'1 day'",
	},
	"inet":      {"'10.0.0.1'", "'10.0.0.1/8'", "'2001:db8::1'"},
	"cidr":      {"'10.0.0.0/8'", "'10.0.0.1'"},
	"macaddr":   {"'08:00:2b:01:02:03'"},
	"point":     {"'(1.5,-2)'"},
	"varbit":    {"'10110'"},
	"int4range": {"'[1,5]'", "'empty'", "'(,3)'"},
	"numrange":  {"'(1.50,2]'", "'(,)'"},
	"tstzrange": {"'[2024-01-01,infinity)'"},
	"daterange": {"'[2024-01-01,2024-02-01)'"},
}

func TestValuesAreSpelledAsTheServerSpellsThem(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), testserver.StartScratchPostgres(t, testserver.PostgresOptions{}).URL)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	check := func(expression string) {
		const numbers = `(SELECT n, sin(n * n) FROM generate_series(1, 200) n) s(n, r)`
		sql := fmt.Sprintf(`SELECT v, v FROM (SELECT %s FROM %s) s(v)`, expression, numbers)
		result := conn.ExecParams(t.Context(), sql, nil, nil, nil, []int16{0, 1}).Read()
		if result.Err != nil {
			t.Fatal(expression, result.Err)
		}
		oid := result.FieldDescriptions[0].DataTypeOID
		for _, row := range result.Rows {
			text, ok := AppendExactText(nil, oid, row[1], Zone(conn.ParameterStatus("TimeZone")))
			binary, _ := AppendBinary(nil, oid, string(row[0]))
			if !ok || !bytes.Equal(text, row[0]) || !bytes.Equal(binary, row[1]) {
				t.Errorf("%s: the server has %s and %x, and we have %s and %x", expression, row[0], row[1], text,
					binary)
				return
			}
		}
	}
	for name, expressions := range samples {
		for _, e := range expressions {
			check(fmt.Sprintf("(%s)::%s", e, name))
			check(fmt.Sprintf("ARRAY[(%s)::%s, NULL]", e, name))
		}
	}
	for _, array := range []string{"'{}'", "'{{1,2},{3,NULL}}'", "'[0:1][-2:-2]={{1},{2}}'"} {
		check(array + "::int[]")
	}
	for _, zone := range []string{"'Europe/Berlin'", "'Asia/Kolkata'", "'GMT-01:30'", "-7", "'UTC3'"} {
		if err := conn.Exec(t.Context(), "SET TIME ZONE "+zone).Close(); err != nil {
			t.Fatal(err)
		}
		check(samples["timestamptz"][0])
	}
}

func TestCanonical(t *testing.T) {
	for _, c := range []struct {
		oid        OID
		text, want string
	}{
		{pgtype.BoolOID, "TRUE", "t"},
		{pgtype.Int4OID, "+07", "7"},
		{pgtype.Int4OID, "seven", "seven"},
		{pgtype.Float8OID, "1.0E20", "1e+20"},
		{pgtype.NumericOID, "1.50E+3", "1500"},
		{pgtype.NumericOID, "01.50", "1.50"},
		{pgtype.DateOID, "2024-01-02 +01", "2024-01-02"},
		{pgtype.DateOID, "2024-02-30", "2024-02-30"},
		{pgtype.TimestampOID, "2024-01-02 03:04:05.120+01", "2024-01-02 03:04:05.12"},
		{pgtype.TimestamptzOID, "2024-01-02T03:04:05+01:00", "2024-01-02 02:04:05+00"},
		{pgtype.TimestamptzOID, "2024-01-02 03:04:05", "2024-01-02 03:04:05"},
		{pgtype.Int4ArrayOID, `{"1","2"}`, "{1,2}"},
		{pgtype.TextOID, "TRUE", "TRUE"},
	} {
		if got := Canonical(c.oid, c.text); got != c.want {
			t.Errorf("%q of type %d is %q, want %q", c.text, c.oid, got, c.want)
		}
	}
}

// Whatever has a text converts back to itself, and no input makes a value far larger.
func FuzzConvert(f *testing.F) {
	for _, seed := range []string{
		"\x00\x01\x00\x00\x00\x00\x00\x02\x00\x07", "{1,NULL}", "[1:2]={a,b}", "[1,2)", "2024-01-02 03:04:05+01",
		"1 day 01:00:00",
		"\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x17" +
			"\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x04\x00\x00\x00\x07",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for oid := range codecs {
			if text, ok := AppendExactText(nil, oid, data, time.UTC); ok {
				if back, ok := AppendBinary(nil, oid, string(text)); !ok || !bytes.Equal(back, data) {
					t.Errorf("type %d: %x became %q and then %x", oid, data, text, back)
				}
			}
			if text := Canonical(oid, string(data)); len(text) > 2*maxPadding*(1+len(data)) {
				t.Errorf("type %d: %q became %d bytes", oid, data, len(text))
			}
		}
		RespellTimestamp(string(data))
	})
}
