package recording

import (
	"strconv"
	"strings"

	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/value"
)

// appendSecrets appends the member "secrets" of an entry, if there are any, in canonical JSON.
func appendSecrets(dst []byte, infos []secret.Info) []byte {
	if len(infos) == 0 {
		return dst
	}
	// Every member is followed by a comma, and the last comma of an object or a list is then replaced.
	text := func(key, s string) {
		if s != "" {
			dst = append(dst, key...)
			dst = value.AppendString(dst, strings.ToValidUTF8(s, "\ufffd"))
			dst = append(dst, ',')
		}
	}
	dst = append(dst, `,"secrets":[`...)
	for i := range infos {
		info := &infos[i]
		dst = append(dst, '{')
		text(`"alphabet":`, string(info.Shape.Alphabet))
		text(`"at":`, info.At)
		text(`"challenge":`, info.Challenge)
		text(`"classes":`, info.Shape.Classes)
		text(`"costs":`, info.Shape.Costs)
		text(`"fingerprint":`, info.Fingerprint)
		text(`"kind":`, string(info.Kind))
		dst = value.AppendString(append(dst, `"label":`...), info.Label)
		dst = append(dst, ',')
		text(`"layout":`, info.Shape.Layout)
		if info.Shape.Length != 0 {
			dst = strconv.AppendInt(append(dst, `"length":`...), int64(info.Shape.Length), 10)
			dst = append(dst, ',')
		}
		if info.Password {
			dst = append(dst, `"password":true,`...)
		}
		text(`"prefix":`, info.Shape.Prefix)
		if info.Shape.Random {
			dst = append(dst, `"random":true,`...)
		}
		text(`"sealed":`, info.Sealed)
		text(`"signer":`, info.Signer)
		dst = append(dst[:len(dst)-1], "},"...)
	}
	return append(dst[:len(dst)-1], ']')
}

// secretsFrom reads the member "secrets" of an entry. It skips the members that it does not know.
func secretsFrom(list value.Value) []secret.Info {
	infos := make([]secret.Info, len(list.Items()))
	for i, record := range list.Items() {
		for j, key := range record.Keys() {
			setSecretMember(&infos[i], key, record.At(j))
		}
	}
	return infos
}

func setSecretMember(info *secret.Info, key string, member value.Value) {
	switch key {
	case "alphabet":
		info.Shape.Alphabet = secret.Alphabet(member.Text())
	case "at":
		info.At = member.Text()
	case "challenge":
		info.Challenge = member.Text()
	case "classes":
		info.Shape.Classes = member.Text()
	case "costs":
		info.Shape.Costs = member.Text()
	case "fingerprint":
		info.Fingerprint = member.Text()
	case "kind":
		info.Kind = secret.Kind(member.Text())
	case "label":
		info.Label = member.Text()
	case "layout":
		info.Shape.Layout = member.Text()
	case "length":
		length, _ := member.Int64()
		info.Shape.Length = int(length)
	case "password":
		info.Password = member.Bool()
	case "prefix":
		info.Shape.Prefix = member.Text()
	case "random":
		info.Shape.Random = member.Bool()
	case "sealed":
		info.Sealed = member.Text()
	case "signer":
		info.Signer = member.Text()
	}
}
