package rulefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/table/tablefile"
)

// Table reads a decision table from beside the source file that declares it.
func (r *Reader) Table(from string, declared *syntax.Table) (*table.Table, []string, error) {
	if r.seen == nil {
		return nil, nil, fmt.Errorf("cannot read the table: %w", errNoFile)
	}
	path := declared.File
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(from), path)
	}
	data, err := readRegularFile(path, tablefile.MaxFileBytes)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the table: %w", err)
	}
	d := tablefile.Declaration{Name: declared.Name.Key, File: declared.File, Policy: declared.Policy, Layout: declared.Layout}
	for _, column := range declared.By {
		d.By = append(d.By, column.Key)
	}
	if declared.Aggregate != nil {
		d.Aggregate = declared.Aggregate.Key
	}
	return tablefile.Read(d, data)
}

// readRegularFile refuses a file of more than most bytes, and a pipe or a device, which might never end.
func readRegularFile(path string, most int64) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no file %s", path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > most:
		return nil, fmt.Errorf("%s is larger than %d bytes", path, most)
	}
	return os.ReadFile(path)
}
