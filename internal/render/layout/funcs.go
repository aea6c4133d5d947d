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

// Tone is how something should be taken. It is also the class that colours it.
type Tone string

// The tones. What was not checked is never Good.
const (
	Good  Tone = "good"
	Bad   Tone = "bad"
	Doubt Tone = "doubt"
	Info  Tone = "info"
	Plain Tone = "plain"
)

// Hue returns the tone of the i'th of several things that are merely different.
func Hue(i int) Tone { return Tone("hue" + strconv.Itoa(i%Hues)) }

// Hues is how many things can have a colour of their own.
const Hues = 8

var funcs = template.FuncMap{
	"line":     func(v any) string { return text.Escape(fmt.Sprint(v)) },
	"cut":      func(most int, v any) string { return text.Shorten(fmt.Sprint(v), most) },
	"short":    func(hash fmt.Stringer) string { return fmt.Sprintf("%.12s", hash) },
	"number":   func(n any) string { return humanize.Comma(whole(n)) },
	"count":    func(n any, noun string) string { return Count(whole(n), noun) },
	"percent":  func(part, all any) string { return Percent(whole(part), whole(all)) },
	"bytes":    func(n any) string { return humanize.IBytes(uint64(max(whole(n), 0))) },
	"time":     func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"duration": Duration,
	"meter":    func(tone Tone, part, all any) Meter { return Meter{tone, share(whole(part), whole(all))} },
}

// whole lets a template pass an integer of any type.
func whole(n any) int64 {
	v := reflect.ValueOf(n)
	if v.CanUint() {
		return int64(v.Uint())
	}
	return v.Int()
}

// Count gives "1 record" or "1,200 records".
func Count(n int64, noun string) string { return humanize.Comma(n) + " " + text.Plural(n, noun) }

// Percent never rounds some to none, or most to all.
func Percent(part, all int64) string {
	switch p := share(part, all); {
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

// Duration gives about three digits of d.
func Duration(d time.Duration) string {
	switch size := d.Abs(); {
	case size >= time.Minute:
		return d.Round(time.Second).String()
	case size >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case size >= 10*time.Millisecond:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}
