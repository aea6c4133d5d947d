package value

import "unicode/utf8"

// AppendBrief is [AppendJSON] that stops after about limit bytes and appends "...".
// Its work is bounded by limit, however large or deep v is.
func AppendBrief(dst []byte, v Value, limit int) []byte {
	b := brief{dst, len(dst) + limit}
	if !b.add(v) {
		return append(b.out, "..."...)
	}
	return b.out
}

type brief struct {
	out []byte
	end int
}

// add reports whether all of v fitted.
func (b *brief) add(v Value) bool {
	room := b.end - len(b.out)
	if room <= 0 {
		return false
	}
	if s := v.Text(); len(s) > room {
		for !utf8.RuneStart(s[room]) {
			room--
		}
		b.out = AppendString(b.out, s[:room])
		b.out = b.out[:len(b.out)-1] // Drop the closing quote.
		return false
	}
	if v.Kind() < KindList {
		b.out = AppendJSON(b.out, v)
		return true
	}
	brackets := v.brackets()
	keys := v.Keys()
	b.out = append(b.out, brackets[0])
	for i, member := range v.members() {
		if i > 0 {
			b.out = append(b.out, ',')
		}
		if keys != nil {
			if !b.add(Text(keys[i])) {
				return false
			}
			b.out = append(b.out, ':')
		}
		if !b.add(member) {
			return false
		}
	}
	b.out = append(b.out, brackets[1])
	return true
}
