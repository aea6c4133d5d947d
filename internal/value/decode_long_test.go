package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func members(count int, each func(i int) string) string {
	all := make([]string, count)
	for i := range all {
		all[i] = each(i)
	}
	return strings.Join(all, " , ")
}

// longDocuments have lists and records on each side of the sizes at which the decoder changes strategy.
func longDocuments() (documents []string) {
	for _, count := range []int{manyMembers - 1, manyMembers, manyMembers + 1, 3 * manyMembers} {
		list := "[" + members(count, func(i int) string { return fmt.Sprintf(`{"z":"],\"\n%d","a":[%d]}`, i, i) }) + "]"
		record := "{" + members(count, func(i int) string {
			return fmt.Sprintf(`"k,}%d":{"b":%d,"a":[]}`, count-i, i)
		}) + "}"
		documents = append(documents, list, record, "[1,"+list+",2,"+record+`,{"x":`+list+"},3]")
	}
	return append(documents, `["a","`+strings.Repeat(`x\n\u0001`, maxScratch)+`","b"]`)
}

func TestLongDocumentsDecodeLikeTheLibrary(t *testing.T) {
	for i, text := range longDocuments() {
		var tree any
		if err := json.Unmarshal([]byte(text), &tree); err != nil {
			t.Fatal(err)
		}
		want, _ := json.Marshal(tree)
		if got := Marshal(parsed(t, text)); !bytes.Equal(got, want) {
			t.Errorf("document %d decodes to %.80s", i, got)
		}
		if got, err := Canonical([]byte(text)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("document %d, packed, gives %.80s, %v", i, got, err)
		}
	}
}

func TestLongDocumentsAreRefusedAsShortOnesAre(t *testing.T) {
	elements := members(5*manyMembers, func(int) string { return "100" })
	fields := members(2*manyMembers, func(i int) string { return fmt.Sprintf(`"%d":0`, i) })
	for text, want := range map[string]string{
		"[" + elements:             "',' or ']'",
		"[" + elements + "}":       "',' or ']'",
		"{" + fields + "]":         "',' or '}'",
		"{" + fields + ",}":        "a key in double quotes",
		"{" + fields + `,"7":1}`:   `the key "7" appears twice`,
		"[" + elements + `,"open]`: errOpenText.Error(),
	} {
		_, whole := ParseString(text)
		_, packed := ParsePacked(text, nil)
		if whole == nil || packed == nil || whole.Error() != packed.Error() || !strings.Contains(whole.Error(), want) {
			t.Errorf("...%s gives %v, and packed %v; want %s", text[len(text)-10:], whole, packed, want)
		}
	}
	for text, count := range map[string]int64{
		"[" + elements + "]": 5 * manyMembers, "{" + fields + "}": 2 * manyMembers,
	} {
		if _, err := (&Decoder{MaxMembers: count}).DecodeString(text, new(Arena)); err != nil {
			t.Errorf("with room for all %d members: %v", count, err)
		}
		if _, err := (&Decoder{MaxMembers: count - 1}).DecodeString(text, new(Arena)); !errors.Is(err, ErrTooMany) {
			t.Errorf("with room for all but one of %d members: %v", count, err)
		}
	}
}
