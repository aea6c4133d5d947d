package fresh

import (
	"testing"

	"github.com/reprise/reprise/internal/traffic/proto"
	"github.com/reprise/reprise/internal/value"
)

func at(name string) *proto.Site {
	return &proto.Site{Path: value.Path{{Key: "body"}, {Key: name}}, Subject: "orders"}
}

func TestSubstitute(t *testing.T) {
	d := NewTable().NewDraft()
	for recorded, live := range map[string]string{
		"7":            "8",
		"81723645":     "99000001",
		"5f3a1c9e77b2": "0c01d9a4e5f6",
		"AbCdEfGh1234": "Zy+xW/vU9876",
		"Qr%2BsTuV567": "MnOpQrSt43",
	} {
		if !d.Bind(at("id"), recorded, live, "order") {
			t.Fatalf("%s was not bound", recorded)
		}
	}
	if !d.Commit() {
		t.Fatal("the commit is inconsistent")
	}
	for _, c := range []struct{ name, text, want string }{
		{"order_id", "7", "8"},
		{"user_id", "7", "7"},
		{"quantity", "7", "7"},
		{"url", "/orders/7/items/7?order_id=7&page=7", "/orders/8/items/7?order_id=8&page=7"},
		{"url", "/orders/77 /orders/7.5", "/orders/77 /orders/7.5"},
		{"key", "order-7", "order-8"},
		{"parent_id", "81723645", "99000001"},
		{"total", "81723645", "81723645"},
		{"note", "v1.5f3a1c9e77b2.1 x5f3a1c9e77b2", "v1.0c01d9a4e5f6.1 x5f3a1c9e77b2"},
		{"cursor", "AbCdEfGh1234", "Zy+xW/vU9876"},
		{"url", "/x?after=AbCdEfGh1234", "/x?after=Zy%2BxW%2FvU9876"},
		{"note", "Qr+sTuV567 Qr%2BsTuV567", "MnOpQrSt43 MnOpQrSt43"},
	} {
		if got := d.Substitute(at(c.name), c.text, false); got != c.want {
			t.Errorf("%s %q became %q, want %q", c.name, c.text, got, c.want)
		}
	}
}

func TestAShortValueIsOneToOneWithinItsKind(t *testing.T) {
	d := NewTable().NewDraft()
	d.Unchanged(at("user_id"), "3")
	d.Commit()
	for _, c := range []struct {
		recorded, live, kind string
		bound                bool
	}{
		{"7", "8", "order", true},
		{"7", "9", "order", false},
		{"6", "8", "order", false},
		{"8", "9", "order", true},
		{"7", "9", "user", true},
		{"3", "4", "user", false},
		{"2", "3", "user", false},
		{"3", "4", "order", true},
		{"5", "0", "order", false},
	} {
		if d.Bind(at("id"), c.recorded, c.live, c.kind) != c.bound {
			t.Errorf("%+v", c)
		}
	}
}

func TestRollback(t *testing.T) {
	d := NewTable().NewDraft()
	d.BindSecret("cred1", Secret{Plain: "old"})
	mark := d.Mark()
	d.BindSecret("cred1", Secret{Plain: "new"})
	d.Bind(at("id"), "7", "8", "order")
	d.Rollback(mark)
	s, _ := d.Secret("cred1")
	if s.Plain != "old" || d.LabelOf("new") != "" || d.Accepts(at("id"), "7", "8", true) {
		t.Errorf("%+v is left", d)
	}
}

func TestTheFirstOfTwoDraftsWins(t *testing.T) {
	table := NewTable()
	first, same, other := table.NewDraft(), table.NewDraft(), table.NewDraft()
	first.Bind(at("id"), "7", "8", "order")
	same.Bind(at("id"), "7", "8", "order")
	other.Bind(at("id"), "7", "9", "order")
	if !first.Commit() || !same.Commit() || other.Commit() || other.Recorded(at("id"), "8", false) != "7" {
		t.Error("the wrong binding stayed")
	}
}
