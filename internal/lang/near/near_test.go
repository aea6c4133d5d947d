package near

import "testing"

func TestClosest(t *testing.T) {
	candidates := []string{"amount", "netWeight", "rate", "date", "id"}
	for word, want := range map[string]string{
		"amouunt": "amount", "amuont": "amount", "net_weight": "netWeight", "late": "rate", "ID": "id", "is": "",
		"total": "", "": "",
	} {
		if got := Closest(word, candidates); got != want {
			t.Errorf("%q is taken for %q; want %q", word, got, want)
		}
	}
}
