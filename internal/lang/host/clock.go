package host

import (
	"context"
	"crypto/rand"
	"math/big"
	"strings"
	"time"

	"github.com/reprise/reprise/internal/lang/vm"
	"github.com/reprise/reprise/internal/value"
)

func (h *Host) now(context.Context, value.Value) (value.Value, error) {
	return value.Scaled(h.Now().UnixMilli(), 3), nil
}

func (h *Host) today(context.Context, value.Value) (value.Value, error) {
	return value.Text(h.Now().UTC().Format(time.DateOnly)), nil
}

// draw picks a number uniformly between two bounds. The VM has already rounded them to the right number of places.
func (h *Host) draw(_ context.Context, args value.Value) (value.Value, error) {
	places := vm.DrawPlaces
	if args.Field("whole").Bool() {
		places = 0
	}
	units := func(bound string) *big.Int {
		digits := strings.Replace(string(value.AppendFixed(nil, args.Field(bound), places, value.Down)), ".", "", 1)
		n, _ := new(big.Int).SetString(digits, 10)
		return n
	}
	low, choices := units("low"), units("high")
	choices.Sub(choices, low).Add(choices, big.NewInt(1))
	n, err := rand.Int(rand.Reader, choices)
	if err != nil {
		return value.Value{}, err
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil)
	drawn, err := value.ParseNumber(new(big.Rat).SetFrac(n.Add(n, low), unit).FloatString(places))
	if err != nil {
		return drawn, failure("The range is too wide to draw from: %v", err)
	}
	return drawn, nil
}
