package replay

import "testing"

func TestARenumberedIDIsFoundOnlyAsAWord(t *testing.T) {
	var ids renumberedIDs
	ids.add([]string{"8"}, 467)
	for text, want := range map[string]int{
		"/entry/star/8": 467, `<h2 id="entry-title-8">`: 467, `{"entry":8}`: 467,
		"/entry/star/18": 0, `{"total":8.50}`: 0, "utf8": 0,
	} {
		if got := ids.writeFor(text); got != want {
			t.Errorf("%s: got %d, want %d", text, got, want)
		}
	}
}
