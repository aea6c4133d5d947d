package sheet

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
	"github.com/xuri/nfp"
)

// spreadsheetDigits is how many significant digits a spreadsheet keeps. The rest of a stored number is binary noise.
const spreadsheetDigits = 15

// formats interprets a workbook's numbers. Only a number's format shows that it is a date.
type formats struct {
	file     *excelize.File
	date1904 bool
	codes    map[int]string // of the workbook's own formats, by id
	byID     map[int]numberFormat
	// scratch is where numbers are put to be formatted, since the library formats only the value of a cell.
	scratch *excelize.File
}

type numberFormat struct {
	hasDay, hasClock bool
	padded           bool // it adds leading zeros
	style            int  // in the scratch workbook; 0 shows the number as it is
}

func newFormats(file *excelize.File) *formats {
	f := &formats{file: file, codes: map[int]string{}, byID: map[int]numberFormat{}}
	f.date1904 = file.WorkBook.WorkbookPr != nil && file.WorkBook.WorkbookPr.Date1904
	if file.Styles.NumFmts != nil {
		for _, format := range file.Styles.NumFmts.NumFmt {
			f.codes[format.NumFmtID] = format.FormatCode
		}
	}
	return f
}

// cell returns the cell for a stored number with a style.
func (f *formats) cell(stored string, style int) (Cell, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(stored), 64)
	if err != nil || math.IsInf(x, 0) || math.IsNaN(x) {
		return Cell{}, errors.New("its number cannot be read")
	}
	format, err := f.formatOf(style)
	if err != nil {
		return Cell{}, err
	}
	if format.hasDay {
		return f.dateCell(x), nil
	}
	// Rounding to 15 digits and printing the shortest form gives the decimal that was typed.
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', spreadsheetDigits-1, 64), 64)
	cell := Cell{Kind: Number, Stored: strconv.FormatFloat(rounded, 'f', -1, 64)}
	cell.Text = cmp.Or(f.display(rounded, format), cell.Stored)
	switch {
	case format.hasClock:
		return Cell{Text: cell.Text, Kind: Time}, nil
	case rounded != x && math.Abs(x) >= 1e15:
		cell.Problem = "has a number of more than 15 digits, which a spreadsheet cannot keep; enter it as text"
	case format.padded && x == math.Trunc(x):
		cell.Kind = Code
	}
	return cell, nil
}

func (f *formats) formatOf(style int) (numberFormat, error) {
	const mostFormats = 1000 // four times what Excel allows; adding one takes time in proportion to their number
	styles := f.file.Styles.CellXfs
	if styles == nil || style < 0 || style >= len(styles.Xf) || styles.Xf[style].NumFmtID == nil {
		return numberFormat{}, nil
	}
	id := *styles.Xf[style].NumFmtID
	format, known := f.byID[id]
	if known {
		return format, nil
	} else if len(f.byID) == mostFormats {
		return format, errors.New("there are too many number formats")
	}
	format = builtInFormat(id)
	shown := &excelize.Style{NumFmt: id}
	code, custom := f.codes[id]
	if custom {
		format = customFormat(code)
		shown = &excelize.Style{CustomNumFmt: &code}
	}
	if (id != 0 || custom) && !format.hasDay && !strings.EqualFold(code, "general") {
		if f.scratch == nil {
			f.scratch = excelize.NewFile()
		}
		format.style, _ = f.scratch.NewStyle(shown) // a format that the library refuses shows the plain number
	}
	f.byID[id] = format
	return format, nil
}

// builtInFormat knows the formats that a workbook need not define (ECMA-376, part 1, 18.8.30). Those from 27 on are
// East Asian and Thai.
func builtInFormat(id int) numberFormat {
	in := func(low, high int) bool { return low <= id && id <= high }
	clock := in(18, 21) || in(32, 33) || in(45, 47) || in(75, 76) || in(78, 80)
	return numberFormat{hasClock: clock, hasDay: !clock && (in(14, 22) || in(27, 36) || in(50, 58) || in(71, 81))}
}

func customFormat(code string) (format numberFormat) {
	parser := nfp.NumberFormatParser()
	sections := parser.Parse(code)
	if len(sections) == 0 {
		return format
	}
	zeros := 0
	isQuantity := false
	var dateParts string
	for _, token := range sections[0].Items {
		switch token.TType {
		case nfp.TokenTypeDateTimes, nfp.TokenTypeElapsedDateTimes:
			dateParts += strings.ToLower(token.TValue)
		case nfp.TokenTypeZeroPlaceHolder:
			zeros += len(token.TValue)
		case nfp.TokenTypeDecimalPoint, nfp.TokenTypePercent, nfp.TokenTypeExponential, nfp.TokenTypeThousandsSeparator:
			isQuantity = true
		}
	}
	// An m is a minute beside hours or seconds, and otherwise a month.
	format.hasClock = strings.ContainsAny(dateParts, "hs")
	format.hasDay = strings.ContainsAny(dateParts, "yd") || dateParts != "" && !format.hasClock
	format.padded = zeros > 1 && !isQuantity
	return format
}

// display returns a number as its format shows it, or "" if it has none.
func (f *formats) display(x float64, format numberFormat) string {
	const sheet, cell = "Sheet1", "A1"
	if format.style == 0 {
		return ""
	}
	err := errors.Join(
		f.scratch.SetCellFloat(sheet, cell, x, -1, 64),
		f.scratch.SetCellStyle(sheet, cell, cell, format.style),
	)
	if err != nil {
		return ""
	}
	shown, _ := f.scratch.GetCellValue(sheet, cell)
	return strings.TrimSpace(shown)
}

// dateCell reads a count of days.
func (f *formats) dateCell(days float64) Cell {
	const (
		secondsInDay = 24 * 60 * 60
		// Excel counts a 29 February 1900 and other spreadsheets do not, so they agree only from this day.
		firstAgreed = 61
	)
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	earliest := float64(firstAgreed)
	if f.date1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
		earliest = 0
	}
	t := time.Unix(epoch.Unix()+int64(math.Round(min(max(days, -1), 1e7)*secondsInDay)), 0).UTC()
	switch {
	case days < earliest || t.Year() > 9999:
		return Cell{
			Text:    strconv.FormatFloat(days, 'g', spreadsheetDigits, 64),
			Problem: "is formatted as a date, but is not a day that spreadsheets agree on; enter it as text, YYYY-MM-DD",
		}
	case t.Unix()%secondsInDay == 0:
		return Cell{Text: t.Format(time.DateOnly), Kind: Date}
	}
	return Cell{Text: t.Format(time.DateTime), Kind: Time}
}
