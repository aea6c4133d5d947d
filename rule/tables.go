package rule

import (
	"errors"

	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/table"
)

// Table reads a decision table from beside the source file that declares it.
func (f *sourceReader) Table(from string, declared *syntax.Table) (*table.Table, []string, error) {
	return nil, nil, errors.New("tables are not wired yet")
}
