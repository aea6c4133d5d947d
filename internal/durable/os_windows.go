package durable

import (
	"io/fs"

	"golang.org/x/sys/windows"
)

// syncDir does nothing: Windows cannot sync a directory, and NTFS journals names.
func syncDir(string) error { return nil }

// renameNew renames from to a name that must be free.
func renameNew(from, to string) error {
	from16, err := windows.UTF16PtrFromString(from)
	if err != nil {
		return err
	}
	to16, err := windows.UTF16PtrFromString(to)
	if err != nil {
		return err
	}
	if err := windows.MoveFileEx(from16, to16, windows.MOVEFILE_WRITE_THROUGH); err != nil {
		return &fs.PathError{Op: "create", Path: to, Err: err}
	}
	return nil
}
