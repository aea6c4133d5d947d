package engine

// StorageError is a record, a journal or a mark that could not be written. The run
// has no result, though its effects may have happened.
type StorageError struct{ Err error }

func (e *StorageError) Error() string { return "the run could not be recorded: " + e.Err.Error() }

func (e *StorageError) Unwrap() error { return e.Err }

// AsStorageError wraps err in a [*StorageError], unless it is nil.
func AsStorageError(err error) error {
	if err == nil {
		return nil
	}
	return &StorageError{err}
}
