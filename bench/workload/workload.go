// Package workload holds the rules that the benchmarks run, and makes their inputs.
// The inputs depend only on their index, so every benchmark sees the same ones.
package workload

import (
	"fmt"
	"math/rand/v2"
)

// Tier is a governed rule with 5 typed scalar inputs, 8 comparisons and a 3-field result.
const Tier = `Rule:
  id: bench.tier
  version: 1.0.0

inputs:
  age: whole number
  country: text
  orders: whole number
  spend: number
  verified: boolean

tier equals "standard"
discount equals 0
If spend >= 10000 and orders >= 50:
  tier equals "gold"
  discount equals 15
Otherwise if spend >= 2500 and orders >= 10:
  tier equals "silver"
  discount equals 5
eligible equals age >= 18 and verified is true and country is not "XX" and age < 120
Respond with record with tier as tier and discount as discount and eligible as eligible
`

// TierRego is [Tier] for OPA.
const TierRego = `package bench
level := ["gold", 15] if {
	input.spend >= 10000
	input.orders >= 50
} else := ["silver", 5] if {
	input.spend >= 2500
	input.orders >= 10
} else := ["standard", 0]
default eligible := false
eligible if {
	input.age >= 18
	input.verified == true
	input.country != "XX"
	input.age < 120
}
result := {"tier": level[0], "discount": level[1], "eligible": eligible}
`

// Cart filters 100 items, sums them and takes a discount. Prices are in cents, so
// that engines without decimal numbers can give the same answer.
const Cart = `Rule:
  id: bench.cart
  version: 1.0.0

inputs:
  items: list of records
    sku: text
    price: number
    quantity: whole number
    in stock: boolean

available equals filter items where in_stock is true
subtotal equals sum of (map available to price of item times quantity of item)
discount equals 0
discount equals subtotal integer divided by 10 if subtotal > 100000
Respond with record with subtotal as subtotal and discount as discount and (subtotal minus discount) as total
`

// Loop does as many rounds of arithmetic as its input says.
const Loop = `Rule:
  id: bench.loop
  version: 1.0.0

inputs:
  rounds: whole number

s equals 0
i equals 0
While i < rounds:
  s equals s + (i * 3 + 1) modulo 7
  i equals i + 1
Respond with s
`

// LoopInput is the input of [Loop].
const LoopInput = `{"rounds":100000}`

var countries = []string{"US", "DE", "GB", "FR", "JP", "BR", "IN", "XX"}

// AppendTierInput appends the i-th input of [Tier], a JSON object with no line end.
// Its keys are not in sorted order, as a caller's seldom are.
func AppendTierInput(dst []byte, i int) []byte {
	r := rand.New(rand.NewPCG(1, uint64(i)))
	return fmt.Appendf(dst, `{"spend":%d,"orders":%d,"age":%d,"country":%q,"verified":%t}`,
		r.IntN(20000), r.IntN(100), 14+r.IntN(70), countries[r.IntN(len(countries))], r.IntN(10) > 0)
}

// AppendCartInput appends the i-th input of [Cart], a JSON object with no line end.
func AppendCartInput(dst []byte, i int) []byte {
	r := rand.New(rand.NewPCG(2, uint64(i)))
	dst = append(dst, `{"items":[`...)
	for n := range 100 {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst = fmt.Appendf(dst, `{"sku":"SKU-%05d","price":%d,"quantity":%d,"in_stock":%t}`,
			r.IntN(100000), 99+r.IntN(800), 1+r.IntN(4), r.IntN(5) > 0)
	}
	return append(dst, "]}"...)
}
