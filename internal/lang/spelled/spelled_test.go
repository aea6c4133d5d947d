package spelled

import (
	"testing"

	"github.com/reprise/reprise/internal/value"
)

func TestTextThatSpellsANumber(t *testing.T) {
	for text, number := range map[string]string{
		"3": "3", " 3.0 ": "3", "02134": "2134", "-7": "-7", "1,200": "1200", "$1,200.50": "1200.5", "1.250,00": "1250",
		"(1,200)": "-1200", "12,34,567": "1234567", "1 250,5 €": "1250.5", ".5": "0.5", "12%": "12", "−4": "-4",
	} {
		n, _ := value.ParseNumber(number)
		if !IsNumber(text) || !Is(text, n) || Is(text, value.Int(99)) {
			t.Errorf("%q is not taken as %s alone", text, number)
		}
	}
	if Is("1.5", value.Int(15)) {
		t.Error("a decimal mark was taken as a separator")
	}
	for _, text := range []string{"", "$", "-", "Gate 7", "1.", "1,", "2027-03-01", "1.2.3", "(5", "5 kg", "12 ", "A1"} {
		if IsNumber(text) != (text == "12 ") {
			t.Errorf("IsNumber(%q) is wrong", text)
		}
	}
}
