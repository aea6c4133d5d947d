package sheet

import "bytes"

// Sheet is a whole table.
type Sheet struct {
	Header
	Rows []Row
}

// ReadAll reads a whole file. Any row that cannot be used is an error, and so is what a [Screen] refuses.
// A file with only blank rows gives [ErrEmpty].
func ReadAll(data []byte, opts Options) (*Sheet, error) {
	r, err := NewReader(bytes.NewReader(data), opts)
	if err != nil {
		return nil, err
	}
	s := &Sheet{Header: r.Header}
	err = r.each(func(row Row) error {
		s.Rows = append(s.Rows, row.clone())
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}
