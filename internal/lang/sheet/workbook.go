package sheet

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// SignatureBytes is how much of a file [IsWorkbook] needs.
const SignatureBytes = 8

const (
	zipSignature = "PK\x03\x04"
	// A compound file holds an .xls workbook, or an .xlsx workbook that has a password.
	compoundSignature = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
	// unzippedFactor is how many times Options.MaxBytes a workbook may be.
	unzippedFactor = 8
)

// IsWorkbook reports whether a file that starts with these bytes is a workbook, of a kind that can be read or not.
func IsWorkbook(start []byte) bool {
	return bytes.HasPrefix(start, []byte(zipSignature)) || bytes.HasPrefix(start, []byte(compoundSignature))
}

// A workbook is an open .xlsx file.
type workbook struct {
	file    *excelize.File
	sheets  []sheetPart
	strings []string // those that cells share
	formats *formats
	opts    *Options
}

// A sheetPart is one worksheet of a workbook.
type sheetPart struct {
	name   string
	hidden bool
	xml    []byte
}

func (r *Reader) openWorkbook(file io.Reader, names *headings) (headerPlace, error) {
	data, err := io.ReadAll(io.LimitReader(file, unzippedFactor*r.opts.MaxBytes+1))
	if err != nil {
		return headerPlace{}, err
	}
	if err := checkArchive(data, &r.opts); err != nil {
		return headerPlace{}, err
	}
	book, err := loadWorkbook(data, &r.opts)
	if err != nil {
		return headerPlace{}, damaged(err)
	}
	chosen, note, err := book.chooseSheet(names)
	if err != nil {
		return headerPlace{}, err
	}
	if note != "" {
		r.Notes = append(r.Notes, note)
	}
	r.Workbook = true
	rows, err := book.rowsOf(chosen.sheetPart)
	if err != nil {
		return headerPlace{}, err
	}
	rows.width = chosen.row.width()
	r.source = rows
	return chosen.headerPlace, chosen.doubt
}

func damaged(err error) error {
	return fmt.Errorf("the workbook is damaged (%w); open it in a spreadsheet and save it again", err)
}

// checkArchive refuses what is too large or is not .xlsx. A zip file's reader holds it to the sizes that it states.
func checkArchive(data []byte, opts *Options) error {
	const resave = "save it as .xlsx or CSV"
	limit := uint64(unzippedFactor * opts.MaxBytes)
	tooLarge := fmt.Errorf("the workbook is larger than %s when unzipped; save the sheet as CSV",
		opts.limit(unzippedFactor))
	switch {
	case uint64(len(data)) > limit:
		return tooLarge
	case bytes.HasPrefix(data, []byte(zipSignature)):
	case bytes.Contains(data, []byte("E\x00n\x00c\x00r\x00y\x00p\x00t\x00e\x00d\x00P\x00a\x00c\x00k\x00a\x00g\x00e\x00")):
		return errors.New("the workbook is encrypted; save a copy without a password")
	default:
		return errors.New("it is an Excel 97-2003 workbook (.xls), or another old Office file; " + resave)
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return damaged(err)
	}
	parts := map[string]bool{}
	for _, part := range archive.File {
		if part.UncompressedSize64 > limit {
			return tooLarge
		}
		limit -= part.UncompressedSize64
		parts[strings.ReplaceAll(part.Name, `\`, "/")] = true
	}
	switch {
	case parts[workbookPart]:
		return nil
	case parts["content.xml"]:
		return errors.New("it is an OpenDocument file (.ods); " + resave)
	case parts["xl/workbook.bin"]:
		return errors.New("it is a binary workbook (.xlsb); " + resave)
	}
	return errors.New("it is a zip archive, but not an .xlsx workbook; unpack it, or " + resave)
}

const (
	workbookPart      = "xl/workbook.xml"
	relationshipsPart = "xl/_rels/workbook.xml.rels"
)

func loadWorkbook(data []byte, opts *Options) (*workbook, error) {
	// With equal limits the library makes no temporary file, which would leave people's data behind after a crash.
	limit := unzippedFactor * opts.MaxBytes
	file, err := excelize.OpenReader(bytes.NewReader(data),
		excelize.Options{UnzipSizeLimit: limit, UnzipXMLSizeLimit: limit})
	if err != nil {
		return nil, err
	}
	b := &workbook{file: file, formats: newFormats(file), opts: opts}
	var index struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		}
	}
	if err := xml.Unmarshal(b.part("/"+relationshipsPart), &index); err != nil {
		return nil, err
	}
	worksheets := map[string]string{}
	var sharedStrings []byte
	for _, link := range index.Relationship {
		switch path.Base(link.Type) {
		case "worksheet":
			worksheets[link.ID] = link.Target
		case "sharedStrings":
			sharedStrings = b.part(link.Target)
		}
	}
	for _, s := range file.WorkBook.Sheets.Sheet {
		if target, ok := worksheets[s.ID]; ok {
			b.sheets = append(b.sheets, sheetPart{s.Name, s.State != "" && s.State != "visible", b.part(target)})
			delete(worksheets, s.ID)
		}
	}
	b.strings, err = readSharedStrings(sharedStrings)
	return b, err
}

// part returns the contents of a file in the archive, by a path that starts at the workbook's directory.
func (b *workbook) part(target string) []byte {
	if !path.IsAbs(target) {
		target = path.Join(path.Dir(workbookPart), target)
	}
	if strings.EqualFold(path.Base(target), "sharedStrings.xml") {
		target = path.Join(path.Dir(target), "sharedStrings.xml") // the library renames it so
	}
	content, _ := b.file.Pkg.Load(strings.TrimPrefix(target, "/"))
	data, _ := content.([]byte)
	return data
}

// A candidate is a sheet that is not empty.
type candidate struct {
	sheetPart
	headerPlace
}

// chooseSheet returns the named sheet, or else the only one with anything in it, or else the only one with the
// expected columns. A hidden sheet is read only by its name.
func (b *workbook) chooseSheet(names *headings) (chosen candidate, note string, err error) {
	sheets := slices.DeleteFunc(slices.Clone(b.sheets), func(s sheetPart) bool {
		if b.opts.Sheet == "" {
			return s.hidden
		}
		return !strings.EqualFold(strings.TrimSpace(s.name), strings.TrimSpace(b.opts.Sheet))
	})
	if len(sheets) == 0 && b.opts.Sheet != "" {
		return chosen, "", fmt.Errorf("it has no sheet %q; its sheets are %s", b.opts.Sheet, listSheets(b.sheets))
	}
	var filled []candidate
	mostMatches := 0
	for _, s := range sheets {
		rows, err := b.rowsOf(s)
		if err != nil {
			return chosen, "", err
		}
		sample, err := sampleOf(rows)
		if err != nil {
			return chosen, "", err
		}
		if len(sample) > 0 {
			c := candidate{s, findHeader(sample, names)}
			filled = append(filled, c)
			mostMatches = max(mostMatches, c.matches)
		}
	}
	// A sheet with most of the columns may be another month of the same table.
	var likely []sheetPart
	for _, c := range filled {
		if mostMatches == 0 || 2*c.matches > mostMatches {
			likely = append(likely, c.sheetPart)
			chosen = c
		}
	}
	switch {
	case len(likely) == 0:
		return chosen, "", ErrEmpty
	case len(likely) > 1:
		return chosen, "", &SheetsError{listSheets(likely)}
	case len(filled) > 1:
		note = fmt.Sprintf("the sheet %q was read, because it has the expected columns", chosen.name)
	case b.opts.Sheet == "" && len(sheets) < len(b.sheets):
		note = fmt.Sprintf("the sheet %q was read, and not the hidden ones", chosen.name)
	}
	return chosen, note, nil
}

// SheetsError says that several sheets of a workbook could be meant. The caller adds how to name one.
type SheetsError struct{ names string }

func (e *SheetsError) Error() string { return "any of the sheets " + e.names + " could be meant" }

func listSheets(sheets []sheetPart) string {
	const mostListed = 20
	var names []string
	for _, s := range sheets[:min(len(sheets), mostListed)] {
		names = append(names, quote(s.name))
	}
	if len(sheets) > mostListed {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}
