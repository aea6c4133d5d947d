package sheet

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/reprise/reprise/internal/lang/types"
)

// A testBook builds a workbook, and fails the test if the library does.
type testBook struct {
	*excelize.File
	t *testing.T
}

func (b testBook) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func newBook(t *testing.T, rows ...[]any) testBook {
	b := testBook{excelize.NewFile(), t}
	b.fill("Sheet1", rows...)
	return b
}

func (b testBook) fill(sheet string, rows ...[]any) {
	_, err := b.NewSheet(sheet)
	b.must(err)
	for i, row := range rows {
		b.must(b.SetSheetRow(sheet, fmt.Sprint("A", i+1), &row))
	}
}

func (b testBook) format(cell, code string) {
	style, err := b.NewStyle(&excelize.Style{CustomNumFmt: &code})
	b.must(err)
	b.must(b.SetCellStyle("Sheet1", cell, cell, style))
}

func (b testBook) String() string {
	saved, err := b.WriteToBuffer()
	b.must(err)
	return saved.String()
}

// withXML returns the workbook with other XML in the place of its first sheet.
func (b testBook) withXML(sheet string) string {
	saved := b.String()
	in, err := zip.NewReader(strings.NewReader(saved), int64(len(saved)))
	b.must(err)
	parts := map[string]string{}
	for _, part := range in.File {
		r, err := part.Open()
		b.must(err)
		content, err := io.ReadAll(r)
		b.must(err)
		parts[part.Name] = string(content)
	}
	parts["xl/worksheets/sheet1.xml"] = sheet
	return b.zipped(parts)
}

func (b testBook) zipped(parts map[string]string) string {
	var archive bytes.Buffer
	out := zip.NewWriter(&archive)
	for name, content := range parts {
		w, err := out.Create(name)
		b.must(err)
		_, err = io.WriteString(w, content)
		b.must(err)
	}
	b.must(out.Close())
	return archive.String()
}

func layoutOf(kind types.Kind) types.Layout {
	if kind == "" {
		return types.Layout{}
	}
	return types.Layout{Columns: []types.Column{declare(kind, "")}}
}

func TestAWorkbooksNumbers(t *testing.T) {
	for _, c := range []struct {
		stored any
		format string
		kind   types.Kind
		want   string
	}{
		{0.30000000000000004, "General", types.Number, "0.3"},
		{1.125, "0.0", types.Number, "1.125"},
		{1234.567, `"$"#,##0.00`, "", `"1234.567"`},
		{1e-7, "General", types.Number, "0.0000001"},
		{0.12, "0%", types.Number, "0.12"},
		{5, `0 "days"`, types.Number, "5"},
		{2134, "00000", types.Text, `"02134"`},
		{2134, "00000", types.Any, `"02134"`},
		{2134, "00000", "", `"02134"`},
		{2134, "00000", types.Number, "2134"},
		{250, "0.00", types.Text, `"250.00"`},
		{123456789012, "General", types.Text, `"123456789012"`},
		{4000000000000000, "0", types.Text, "…keeps only 15 digits…"},
		{1234567890123456, "0", types.Number, "…cell A2 has a number of more than 15 digits…"},
		{29336, "d/m/yy", types.Date, `"1980-04-25"`},
		{29336, "[$-409]mmmm", "", `"1980-04-25"`},
		{29336, "General", types.Date, "…count of days…"},
		{29336, "d/m/yy", types.Number, "…is formatted as a date…"},
		{29336.5, "d/m/yy", types.Date, "…has a time of day…"},
		{29336.5, "d/m/yy h:mm", types.Time, "…does not say its offset…"},
		{0.5, "hh:mm", types.Text, `"12:00"`},
		{60, "d/m/yy", types.Date, "…not a day that spreadsheets agree on…"},
		{true, "General", types.Boolean, "true"},
		{0, `"Yes";;"No"`, types.Boolean, "false"},
		{"1.250", "@", types.Number, "…could have a decimal point or a decimal comma…"},
	} {
		b := newBook(t, []any{"x"}, []any{c.stored})
		b.format("A2", c.format)
		if !strings.HasPrefix(c.want, "…") {
			c.want = `[{"x":` + c.want + "}]"
		}
		if got := records(b.String(), layoutOf(c.kind)); !matches(got, c.want) {
			t.Errorf("%v formatted %s as %q\n got %s\nwant %s", c.stored, c.format, c.kind, got, c.want)
		}
	}

	b := newBook(t, []any{"x"}, []any{27874})
	b.format("A2", "yyyy-mm-dd")
	b.must(b.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
	wantRecords(t, layoutOf(types.Date), [][2]string{{b.String(), `[{"x":"1980-04-25"}]`}})

	b = newBook(t, []any{"x"}, []any{1}, []any{2})
	b.format("A2", `"$"0.00`)
	b.format("A3", `0.00 [$€-407]`)
	wantRecords(t, layoutOf(types.Number), [][2]string{{b.String(), "…is in another currency…"}})
}

func TestAWorkbooksCells(t *testing.T) {
	b := newBook(t)
	cell := func(xml string) string {
		return b.withXML(`<worksheet><sheetData><row><c t="inlineStr"><is><t>x</t></is></c></row><row>` + xml +
			`</row></sheetData></worksheet>`)
	}
	wantRecords(t, types.Layout{}, [][2]string{
		{cell(`<c><f>1+1</f><v>2</v></c>`), `[{"x":"2"}]`},
		{cell(`<c t="str"><f>""</f><v></v></c>`), `[]`},
		{cell(`<c t="inlineStr"><is><r><t>a_x000D_</t></r><r><t>b</t></r><rPh><t>c</t></rPh></is></c>`), `[{"x":"a\rb"}]`},
		{cell(`<c><f>1+1</f><v/></c>`), "error: line 2: the x in cell A2 has a formula that was never calculated…"},
		{cell(`<c t="e"><f>NA()</f><v>#N/A</v></c>`), `error: line 2: the x in cell A2 has the error "#N/A"`},
		{cell(`<c r="C2"><v>1</v></c>`), "error: …"},
		{cell(`<c t="s"><v>7</v></c>`), "error: the workbook is damaged (cell A2: its text is missing)…"},
		{b.withXML(`<worksheet><sheetData><row><c><v>1</v></c></row><row><c><v>2`), "error: the workbook is damaged…"},
		{b.zipped(map[string]string{"content.xml": ""}), "error: it is an OpenDocument file…"},
		{b.zipped(map[string]string{"xl/workbook.xml": "<workbook/>"}), "error: the workbook is damaged…"},
		{b.zipped(map[string]string{"a.csv": ""}), "error: it is a zip archive…"},
		{compoundSignature + "W\x00", "error: it is an Excel 97-2003 workbook…"},
		{compoundSignature + strings.Join(strings.Split("EncryptedPackage ", ""), "\x00"), "error: the workbook is encrypted…"},
	})
	b.must(b.SetCalcProps(&excelize.CalcPropsOptions{FullCalcOnLoad: new(true)}))
	wantRecords(t, types.Layout{}, [][2]string{{cell(`<c><f>1+1</f><v>0</v></c>`), "…never calculated…"}})

	for xml, want := range map[string]string{
		strings.Repeat(" ", 1<<20): "larger than 800000 bytes when unzipped",
		"<worksheet><sheetData>" + strings.Repeat(`<row><c r="XFD1"><v>1</v></c></row>`, 1000): "too many cells",
	} {
		if _, err := ReadAll([]byte(b.withXML(xml)), Options{MaxBytes: 1e5}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMergedCellsAndHiddenRows(t *testing.T) {
	table := func(change func(b testBook) error) string {
		b := newBook(t, []any{"Rates"}, []any{"state", "rate"}, []any{"CA", 1}, []any{"NY", 2})
		b.must(b.MergeCell("Sheet1", "A1", "F1"))
		b.must(change(b))
		return b.String()
	}
	merged := func(from, to string) string {
		return table(func(b testBook) error { return b.MergeCell("Sheet1", from, to) })
	}
	wantRecords(t, types.Layout{}, [][2]string{
		{merged("A3", "A4"), titled(2) + `[{"rate":"1","state":"CA"},{"rate":"2","state":"CA"}]`},
		{merged("B3", "B4"), "error: line 4: the rate in cell B4 is merged into B3…"},
		{merged("A3", "B3"), "error: line 3: the rate in cell B3 is merged into A3…"},
		{table(func(b testBook) error { return b.SetRowVisible("Sheet1", 4, false) }), "error: the row on line 4 is hidden…"},
	})
}

func TestTheSheetIsChosenOrAskedFor(t *testing.T) {
	b := newBook(t)
	b.fill("May", []any{"x", "y"}, []any{5, 0})
	wantRecords(t, types.Layout{}, [][2]string{{b.String(), `[{"x":"5","y":"0"}]`}})
	b.fill("Read me", []any{"Ask Ann"})
	wantRecords(t, types.Layout{}, [][2]string{{b.String(), `error: any of the sheets "May", "Read me" could be meant; add…`}})
	wantRecords(t, layoutOf(types.Number), [][2]string{{b.String(), `note: the sheet "May" was read…[{"x":5,"y":"0"}]`}})
	b.fill("June", []any{"x"}, []any{6})
	wantRecords(t, layoutOf(types.Number), [][2]string{{b.String(), `error: any of the sheets "May", "June" could…`}})
	wantRecords(t, types.Layout{Sheet: "june"}, [][2]string{
		{b.String(), `[{"x":"6"}]`},
		{plans, `error: it is not a workbook, so it has no sheet "june"`},
	})
	wantRecords(t, types.Layout{Sheet: "July"}, [][2]string{{b.String(), `error: it has no sheet "July"; its sheets are…`}})
}
