package tape

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/text"
)

// The bounds on a rendering. They also end the walk of a value that contains itself.
const (
	renderDepth = 4
	renderItems = 16
	excerptLen  = 120
)

func renderOpaque(v any) string {
	if v == nil {
		return "<nil>"
	}
	return strings.ToValidUTF8(fmt.Sprintf("<%T %s>", v, renderPart(reflect.ValueOf(v), renderDepth)), "\uFFFD")
}

// renderPart differs from fmt's %+v in what it leaves out: addresses, which change from
// run to run, and unexported fields, which hold secrets and state that a lock guards.
func renderPart(v reflect.Value, depth int) string {
	switch self := v.Interface().(type) {
	case error, fmt.Stringer:
		return fmt.Sprint(self)
	}
	if depth == 0 {
		return "..."
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return "nil"
		}
		return renderPart(v.Elem(), depth-1)
	case reflect.Chan, reflect.Func, reflect.UnsafePointer:
		return v.Kind().String()
	case reflect.String:
		return strconv.Quote(v.String())
	case reflect.Struct:
		for field, part := range v.Fields() {
			if field.IsExported() {
				parts = append(parts, field.Name+":"+renderPart(part, depth-1))
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range min(v.Len(), renderItems+1) {
			parts = append(parts, renderPart(v.Index(i), depth-1))
		}
	case reflect.Map:
		if v.Len() > renderItems {
			return fmt.Sprintf("{%d keys}", v.Len())
		}
		for key, part := range v.Seq2() {
			parts = append(parts, renderPart(key, depth-1)+":"+renderPart(part, depth-1))
		}
		slices.Sort(parts)
	default:
		return fmt.Sprint(v)
	}
	if len(parts) > renderItems {
		parts = append(parts[:renderItems], "...")
	}
	return "{" + strings.Join(parts, " ") + "}"
}

// excerpt makes recorded text fit for one line of a message: short, and with
// control characters escaped.
func excerpt(s string) string { return text.Escape(text.Shorten(s, excerptLen)) }

// excerpts is excerpt for two texts that differ. It drops a long common start, so
// that the difference is in view.
func excerpts(a, b string) (string, string) {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	if same < excerptLen*3/4 {
		return excerpt(a), excerpt(b)
	}
	from := same - excerptLen/4
	return text.Escape(text.Excerpt(a, from, excerptLen)), text.Escape(text.Excerpt(b, from, excerptLen))
}
