package verify

// A Gap is a reason why a verification that found no fault is still inconclusive.
type Gap string

// The gaps. [Verification] has the details of each.
const (
	Empty               Gap = "empty"
	TornTail            Gap = "torn tail"
	CutShort            Gap = "cut short"
	UnexplainedJournals Gap = "unexplained journals"
	UnknownRuntime      Gap = "unknown runtime"
	ForeignStore        Gap = "foreign store"
	UnrecordedRuns      Gap = "unrecorded runs"
	UnfinishedErasure   Gap = "unfinished erasure"
	MarksDenied         Gap = "marks denied"
)

// Gaps returns every reason why v is inconclusive.
func Gaps(v *Verification) []Gap {
	var gaps []Gap
	add := func(gap Gap, found bool) {
		if found {
			gaps = append(gaps, gap)
		}
	}
	add(Empty, v.Records == 0)
	add(TornTail, v.Torn > 0)
	add(CutShort, v.Reached > 0)
	add(UnexplainedJournals, v.Unexplained > 0)
	add(UnknownRuntime, v.UnknownRuntime > 0)
	add(ForeignStore, v.OtherLog)
	add(UnrecordedRuns, len(v.Unrecorded) > 0)
	add(UnfinishedErasure, len(v.Unerased) > 0)
	add(MarksDenied, v.MarksDenied)
	return gaps
}

// Conclusive reports whether a verification that found no fault also left nothing unchecked.
func (v *Verification) Conclusive() bool { return len(Gaps(v)) == 0 }
