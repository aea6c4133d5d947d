package record

// Ending is how a record says that its run ended.
type Ending string

// The endings. A run that succeeded responded or finished.
const (
	EndedInSuccess Ending = "success"
	EndedInFailure Ending = "failed"
	EndedInPause   Ending = "paused"
)

// Ending returns how the run ended.
func (r *Record) Ending() Ending {
	switch {
	case r.Paused:
		return EndedInPause
	case r.Success:
		return EndedInSuccess
	}
	return EndedInFailure
}
