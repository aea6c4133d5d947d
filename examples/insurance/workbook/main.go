// Workbook writes the insurance example's rates.xlsx, so that a reviewer can read its cells as text.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/xuri/excelize/v2"
)

// A sheet has headings and rows. A title and an empty row may come above them.
type sheet struct {
	name, title string
	headings    []string
	formats     map[string]string // number formats, by column
	rows        [][]any
}

func (s sheet) headingRow() int {
	if s.title == "" {
		return 1
	}
	return 3
}

var sheets = []sheet{
	{
		name:     "Underwriting",
		headings: []string{"Age", "Claims", "Convicted", "Price", "Decision", "Reason"},
		rows: [][]any{
			{"-", "-", "-", "-", "accept", "Standard risk"},
			{">= 18", "[2..3]", "No", "<= 100000", "refer", "Recent claims"},
			{">= 18", "<= 3", "No", "> 100000", "refer", "High-value vehicle"},
			{">= 18", "> 3", "No", "-", "decline", "Too many claims"},
			{">= 18", "-", "Yes", "-", "decline", "Driving conviction"},
			{"< 18", "-", "-", "-", "decline", "Under 18"},
		},
	},
	{
		name:     "Base rates",
		title:    "Annual base rates",
		headings: []string{"State", "Age", "Rate", "Notes"},
		formats:  map[string]string{"C": `"$"#,##0.00`},
		rows: [][]any{
			{"CA", "[18..25)", 2140, "Raised after last year's losses"},
			{"CA", "[25..70)", 1180.5},
			{"MA, NY", "[18..25)", 2460},
			{"MA, NY", "[25..70)", 1325},
			{"TX", "[18..25)", 1890},
			{"TX", "[25..70)", 1040.25},
			{"-", ">= 70", 1410, "One rate in every state"},
		},
	},
	{
		name:     "Territories",
		headings: []string{"ZIP", "Factor", "Notes"},
		formats:  map[string]string{"A": "@", "B": "0.00"},
		rows: [][]any{
			{"02134, 02135", 1.15, "Boston"},
			{"10001, 10002", 1.4, "Manhattan"},
			{"-", 1},
		},
	},
	{
		name:     "Vehicles",
		headings: []string{"Body", "Price", "Factor", "Notes"},
		formats:  map[string]string{"C": "0.00"},
		rows: [][]any{
			{"sports", "-", 1.6, "At any price"},
			{"-", "> 60000", 1.35, "Costly to repair"},
			{"suv, pickup", "-", 1.1},
			{"-", "-", 1},
		},
	},
	{
		name:     "Discounts",
		headings: []string{"Experience", "Claims", "Miles", "Homeowner", "Discount", "Notes"},
		formats:  map[string]string{"E": "0.0%"},
		rows: [][]any{
			{">= 5", 0, "-", "-", 0.15, "Five years without a claim"},
			{"-", "-", "< 7500", "-", 0.075, "Low mileage"},
			{"-", "-", "-", "Yes", 0.05, "Homeowner"},
		},
	},
}

func main() {
	path := flag.String("output", "rates.xlsx", "the `file` to write")
	flag.Parse()
	if err := write(*path); err != nil {
		log.Fatal(err)
	}
}

func write(path string) error {
	book := excelize.NewFile()
	defer book.Close()
	unused := book.GetSheetName(0)
	for _, s := range sheets {
		if _, err := book.NewSheet(s.name); err != nil {
			return err
		}
		if err := errors.Join(s.style(book), s.fill(book)); err != nil {
			return err
		}
	}
	if err := book.DeleteSheet(unused); err != nil {
		return err
	}
	return book.SaveAs(path)
}

func (s sheet) style(book *excelize.File) error {
	for _, column := range slices.Sorted(maps.Keys(s.formats)) {
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: new(s.formats[column])})
		if err != nil {
			return err
		}
		if err := book.SetColStyle(s.name, column, style); err != nil {
			return err
		}
	}
	bold, err := book.NewStyle(&excelize.Style{Font: &excelize.Font{Bold: true}})
	if err != nil {
		return err
	}
	return errors.Join(book.SetRowStyle(s.name, 1, s.headingRow(), bold), book.SetColWidth(s.name, "A", "F", 18))
}

func (s sheet) fill(book *excelize.File) error {
	setRow := func(number int, cells any) error { return book.SetSheetRow(s.name, fmt.Sprint("A", number), cells) }
	err := errors.Join(setRow(1, &[]string{s.title}), setRow(s.headingRow(), &s.headings))
	for i, row := range s.rows {
		err = errors.Join(err, setRow(s.headingRow()+1+i, &row))
	}
	return err
}
