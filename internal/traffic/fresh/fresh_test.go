package fresh

import (
	"fmt"
	"testing"
)

func TestNames(t *testing.T) {
	for name, want := range map[string]bool{
		"id": true, "ID": true, "_id": true, "order_id": true, "orderId": true, "orderID": true,
		"x-order-id": true, "item_ids": true, "uuid": true,
		"paid": false, "valid": false, "bid": false, "PAID": false, "identity": false, "id_count": false, "": false,
	} {
		if idLike(name) != want {
			t.Errorf("%q: id-like is not %v", name, want)
		}
	}
	for name, want := range map[string]bool{
		"total": true, "unitPrice": true, "amount_usd": true, "fees": true, "price_id": false, "account": false,
	} {
		if amountLike(name) != want {
			t.Errorf("%q: amount-like is not %v", name, want)
		}
	}
	for one, many := range map[string]string{
		"order": "Orders", "category": "categories", "address": "addresses", "box": "boxes",
		"invoice": "sales_invoices",
	} {
		if stem(one) != stem(many) || stem(stem(one)) != stem(one) {
			t.Errorf("%s is %s, and %s is %s", one, stem(one), many, stem(many))
		}
	}
}

func TestAnIDInUseIsNeverForgotten(t *testing.T) {
	ids := newBindings()
	ids.add(newBinding("old_account", "new_account", "account"))
	ids.add(newBinding("old_unused", "new_unused", "account"))
	for i := range 3 * Remembered {
		ids.add(newBinding(fmt.Sprint("old_", i), fmt.Sprint("new_", i), "order"))
		if i%(Remembered/2) == 0 && ids.first(recordedSide, "old_account") == nil {
			t.Fatalf("forgotten after %d others", i)
		}
	}
	if ids.first(liveSide, "new_account") == nil || ids.first(recordedSide, "old_unused") != nil ||
		!ids.byRecorded.Forgot() {
		t.Error("the wrong ids were kept")
	}
}
