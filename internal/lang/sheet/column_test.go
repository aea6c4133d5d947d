package sheet

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
)

func declare(kind types.Kind, notation types.Notation) types.Column {
	return types.Column{Key: "x", Type: &types.Type{Kind: kind, Optional: true}, Notation: notation}
}

// readColumn returns the values of cells, which are separated by "|", or the errors in their place.
func readColumn(declared types.Column, separator rune, cells string) string {
	c := NewColumn(declared, separator)
	for i, cell := range strings.Split(cells, "|") {
		c.Observe(Cell{Text: cell}, i+2)
	}
	if err := c.Settle(); err != nil {
		return err.Error()
	}
	var got []string
	for cell := range strings.SplitSeq(cells, "|") {
		if v, err := c.Read(Cell{Text: cell}); err != nil {
			got = append(got, err.Error())
		} else {
			got = append(got, v.String())
		}
	}
	return strings.Join(got, "|")
}

// matches compares got with want, in which "…" stands for any text.
func matches(got, want string) bool {
	first, rest, open := strings.Cut(want, "…")
	if !open || !strings.HasPrefix(got, first) {
		return got == want
	}
	for i := len(first); i <= len(got); i++ {
		if matches(got[i:], rest) {
			return true
		}
	}
	return false
}

func wantColumns(t *testing.T, declared types.Column, separator rune, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := readColumn(declared, separator, c[0]); !matches(got, c[1]) {
			t.Errorf("%q\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestNumbers(t *testing.T) {
	wantColumns(t, declare(types.Number, ""), ';', [][2]string{
		{"$1,200.50|-$5|$-5|($7)|$ (8.5)| $-   |9|", "1200.5|-5|-5|-7|-8.5|0|9|null"},
		{"1.250,00|1 250,00|1\u00a0250,5|1.250|1,250|,5|1.250.000", "1250|1250|1250.5|1250|1.25|0.5|1250000"},
		{"1'250.50|1’250|1.250|.5|007|+3", "1250.5|1250|1.25|0.5|7|3"},
		{"€ 5|5 €|5,5€|−2|3-", "5|5|5.5|-2|-3"},
		{"(1,200)|0.5", "-1200|0.5"},
		{"12%|0.5 %|-150%", "0.12|0.005|-1.5"},
		{"₹12,34,567.89|1,00,000", "1234567.89|100000"},
		{"CHF 1'250.50|3 CHF", "1250.5|3"},
		{"R$ 1.250,00", "1250"},
		{"Rs.500|１２００．５", "500|1200.5"},
		{"1.2005E+03|1e+05|2.5e-7", "1200.5|100000|0.00000025"},
		{"1.23457E+15", `the x "1.23457E+15" has lost digits…`},
		{"1.25E+05", `the x "1.25E+05" has lost digits…`},
		{"$5|€6", `line 3: the x "€6" is in another currency than "$5" on line 2…`},
		{"7|1.250", `line 3: the x "1.250" could have a decimal point or a decimal comma`},
		{"$1,250", `line 2: the x "$1,250" could have a decimal point or a decimal comma`},
		{"1.5|2,5", `line 3: the x "2,5" has a decimal comma, but "1.5" on line 2 has a decimal point`},
		{"#N/A", `the x "#N/A" is a spreadsheet's error, not a value`},
	})
	for bad := range strings.SplitSeq("-|5.|1,23,4|12 34|1,234 567|--5|-(5)|(5|$5%|5 kg|5k|about 5|NaN|1/2|1-2|0x10|5.-|1.2.3|usd 5", "|") {
		wantColumns(t, declare(types.Number, ""), ',', [][2]string{{bad, "the x … is not a number"}})
	}
	wantColumns(t, declare(types.Number, ""), ',', [][2]string{
		{"1.250|1,250", "1.25|1250"},
		{"1,5|2", "1.5|2"},
		{"1.250|1,5", `line 2: the x "1.250" could have a decimal point or a decimal comma`},
	})
	wantColumns(t, declare(types.Number, types.DecimalComma), ',', [][2]string{
		{"1.250|1.5", `1250|the x "1.5" is not a number with a decimal comma`},
	})
}

func TestAFormattedNumberIsReadAsItselfOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		marks := rapid.SampledFrom([][2]string{{",", "."}, {".", ","}, {" ", ","}, {"'", "."}, {"", ","}, {"", "."}}).Draw(t, "marks")
		var cells, want []string
		for range rapid.IntRange(1, 3).Draw(t, "rows") {
			whole := fmt.Sprint(rapid.IntRange(0, 1e8).Draw(t, "whole"))
			fraction := rapid.StringMatching(`\d{0,4}`).Draw(t, "fraction")
			exact, _ := value.ParseNumber(whole + "." + fraction + "0")
			for i := len(whole) - 3; i > 0; i -= 3 {
				whole = whole[:i] + marks[0] + whole[i:]
			}
			cells = append(cells, strings.TrimSuffix(whole+marks[1]+fraction, marks[1]))
			want = append(want, exact.String())
		}
		got := readColumn(declare(types.Number, ""), ';', strings.Join(cells, "|"))
		if got != strings.Join(want, "|") && !strings.Contains(got, "could have") {
			t.Fatalf("%q gave %s", cells, got)
		}
	})
}

func TestDates(t *testing.T) {
	for cell := range strings.SplitSeq("1980-04-25|1980-4-25|25/4/1980|25.04.1980|25. 4. 1980|4/25/1980|25-Apr-1980|April 25, 1980|"+
		"25th april 1980|1980/04/25|Friday, April 25, 1980|1980-04-25 00:00:00|4/25/1980 12:00:00 AM|1980-04-25T00:00:00.000Z", "|") {
		wantColumns(t, declare(types.Date, ""), ',', [][2]string{{cell, `"1980-04-25"`}})
	}
	wantColumns(t, declare(types.Date, ""), ',', [][2]string{
		{"3/4/1980|25/4/1980", `"1980-04-03"|"1980-04-25"`},
		{"3/4/1980|4/25/1980", `"1980-03-04"|"1980-04-25"`},
		{"4/4/1980|3 Sept 1980", `"1980-04-04"|"1980-09-03"`},
		{"3/4/1980|1980-04-25", `line 2: the x "3/4/1980" could have the day first or the month first`},
		{"25/4/1980|4/25/1980", `line 3: the x "4/25/1980" has the month first, but "25/4/1980" on line 2 has the day first`},
		{"25/4/80", "… has a year of two digits…"},
		{"25-Apr-80", "… has a year of two digits…"},
		{"29336", "… count of days…"},
		{"30/2/1980", "… is not a day of the calendar"},
		{"Monday, April 25, 1980", "… is not a day of the calendar"},
		{"1980-04-25 09:30", "… has a time of day…"},
		{"April 1980", "… is not a date…"},
	})
	wantColumns(t, declare(types.Date, types.MonthFirst), ',', [][2]string{
		{"3/4/1980|25/4/1980", `"1980-03-04"|the x "25/4/1980" is not a date with the month first`},
	})
	wantColumns(t, declare(types.Time, ""), ',', [][2]string{
		{"2027-03-04T09:30:00.5Z|2027-03-04 09:30 UTC", `"2027-03-04T09:30:00.5Z"|"2027-03-04T09:30:00Z"`},
		{"2027-03-04 09:30:00+01|25/3/2027 1:05 PM -0530", `"2027-03-04T09:30:00+01:00"|"2027-03-25T13:05:00-05:30"`},
		{"2027-03-04 09:30:00", "… does not say its offset…"},
		{"2027-03-04T25:30:00Z", "… is not a time…"},
	})
}

func TestWordsAndLists(t *testing.T) {
	wantColumns(t, declare(types.Boolean, ""), ',', [][2]string{
		{"Yes|y|TRUE|t|1| no |N|False|f|0|", "true|true|true|true|true|false|false|false|false|false|null"},
		{"maybe", `the x "maybe" is not yes, no, true, false, 1 or 0`},
	})
	wantColumns(t, declare(types.Text, ""), ',', [][2]string{
		{"02134| CA\u00a0|a  b|TRUE|1.50| ", `"02134"|"CA"|"a  b"|"TRUE"|"1.50"|null`},
		{"4.11111E+15", "… has lost digits…"},
	})
	tiers := declare(types.Text, "")
	tiers.Type.Choices = []value.Value{value.Text("Gold Plus"), value.Text("a"), value.Text("A"), value.Text("xy"), value.Text("XY")}
	wantColumns(t, tiers, ',', [][2]string{
		{" GOLD  plus|a|A", `"Gold Plus"|"a"|"A"`},
		{"Xy", `the x "Xy" is not one of "Gold Plus", …`},
	})
	wantColumns(t, declare(types.List, ""), ',', [][2]string{{`[1, "a"]|1, 2`, `[1,"a"]|the x "1, 2" is not a list in JSON`}})
}

func TestUntypedCells(t *testing.T) {
	wantColumns(t, types.Column{Key: "x"}, ';', [][2]string{
		{"90210|02134|n/a|TRUE|Yes||0.5|+4912|1E5", `90210|"02134"|"n/a"|true|"Yes"|null|0.5|"+4912"|"1E5"`},
		{"1,5|1.250|7|n/a", `1.5|1250|7|"n/a"`},
		{"1.5|1.250", "1.5|1.25"},
		{"1.250|a|b|c", "line 2: … could have a decimal point or a decimal comma"},
		{"1,2|a|b|c", "line 2: … looks like a number…"},
		{"1.5|1,250", "line 3: … looks like a number…"},
		{"5|$6", "line 3: … looks like a number…"},
		{"late|early|5%", `"late"|"early"|"5%"`},
	})
}

// Where commas separate the cells, other rows can get a column refused, but cannot change a cell's value.
func TestOneRowNeverChangesAnother(t *testing.T) {
	cell := rapid.OneOf(rapid.StringMatching(`-?[0-9]{1,4}([.,][0-9]{1,3})?`),
		rapid.SampledFrom([]string{"", "true", "No", "n/a", "$5", "02134", "1.250"}))
	rapid.Check(t, func(t *rapid.T) {
		declared := declare(rapid.SampledFrom([]types.Kind{types.Any, types.Number, types.Text}).Draw(t, "kind"), "")
		cells := rapid.SliceOfN(cell, 2, 4).Draw(t, "cells")
		alone := readColumn(declared, ',', cells[0])
		together, _, _ := strings.Cut(readColumn(declared, ',', strings.Join(cells, "|")), "|")
		if alone != together && !strings.HasPrefix(alone, "line") && !strings.HasPrefix(together, "line") &&
			!strings.HasPrefix(alone, "the x") {
			t.Fatalf("%q is %s alone, and %s in %q", cells[0], alone, together, cells)
		}
	})
}

func TestANotationErrorCarriesBothRemedies(t *testing.T) {
	c := NewColumn(declare(types.Date, ""), ',')
	c.Observe(Cell{Text: "3/4/1980"}, 7)
	unclear, ok := errors.AsType[*NotationError](c.Settle())
	if !ok || unclear.Line != 7 || unclear.Notations != dateOrders {
		t.Fatalf("got %+v", unclear)
	}
	if got := unclear.Declarations(&types.Type{Kind: types.Date}); got != "`x: date with day first` or `x: date with month first`" {
		t.Error(got)
	}
}
