package layout

import (
	"fmt"
	"html/template"
	"reflect"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/reprise/reprise/internal/text"
)

// Tone says whether something is good, bad, uncertain or neutral. It is also the CSS class that colours it.
type Tone string

// The tones. What was not checked is never Good.
const (
	Good  Tone = "good"
	Bad   Tone = "bad"
	Doubt Tone = "doubt"
	Info  Tone = "info"
	Plain Tone = "plain"
)

// Hue returns the i'th colour for categories that are neither good nor bad.
func Hue(i int) Tone { return Tone("hue" + strconv.Itoa(i%Hues)) }

// Hues is the number of distinct colours that Hue returns.
const Hues = 8

var funcs = template.FuncMap{
	"line":     func(v any) string { return text.Escape(fmt.Sprint(v)) },
	"cut":      func(n int, v any) string { return text.Shorten(fmt.Sprint(v), n) },
	"short":    func(hash fmt.Stringer) string { return fmt.Sprintf("%.12s", hash) },
	"number":   func(n any) string { return humanize.Comma(toInt64(n)) },
	"count":    func(n any, noun string) string { return Count(toInt64(n), noun) },
	"percent":  func(part, all any) string { return Percent(toInt64(part), toInt64(all)) },
	"bytes":    func(n any) string { return humanize.IBytes(uint64(max(toInt64(n), 0))) },
	"time":     func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"duration": Duration,
	"meter":    func(tone Tone, part, all any) Meter { return Meter{tone, share(toInt64(part), toInt64(all))} },
}

// toInt64 lets a template pass an integer of any type.
func toInt64(n any) int64 {
	v := reflect.ValueOf(n)
	if v.CanUint() {
		return int64(v.Uint())
	}
	return v.Int()
}

// Count formats a number with its noun, as in "1 record" or "1,200 records".
func Count(n int64, noun string) string { return humanize.Comma(n) + " " + text.Plural(n, noun) }

// Percent formats part as a percentage of all. It never rounds to 0% or 100% unless that is exact.
func Percent(part, all int64) string {
	p := share(part, all)
	switch {
	case part > 0 && p < 0.1:
		return "<0.1%"
	case part < all && p > 99.9:
		return ">99.9%"
	default:
		return humanize.FtoaWithDigits(p+0.05, 1) + "%"
	}
}

func share(part, all int64) float64 {
	if all <= 0 {
		return 0
	}
	return 100 * float64(part) / float64(all)
}

// Duration formats d with about three significant digits.
func Duration(d time.Duration) string {
	size := d.Abs()
	switch {
	case size >= time.Minute:
		return d.Round(time.Second).String()
	case size >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case size >= 10*time.Millisecond:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}
