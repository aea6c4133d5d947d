package main

import "github.com/reprise/reprise/bench/workload"

var tier = sources{
	reprise: workload.Tier,
	expr: `
let eligible = age >= 18 && verified == true && country != "XX" && age < 120;
spend >= 10000 && orders >= 50 ? {tier: "gold", discount: 15, eligible: eligible} :
spend >= 2500 && orders >= 10 ? {tier: "silver", discount: 5, eligible: eligible} :
{tier: "standard", discount: 0, eligible: eligible}`,
	cel: `
cel.bind(eligible, age >= 18 && verified == true && country != "XX" && age < 120,
	spend >= 10000 && orders >= 50 ? {"tier": "gold", "discount": 15, "eligible": eligible} :
	spend >= 2500 && orders >= 10 ? {"tier": "silver", "discount": 5, "eligible": eligible} :
	{"tier": "standard", "discount": 0, "eligible": eligible})`,
	starlark: `
def decide(input):
    spend, orders, age = input["spend"], input["orders"], input["age"]
    tier, discount = "standard", 0
    if spend >= 10000 and orders >= 50:
        tier, discount = "gold", 15
    elif spend >= 2500 and orders >= 10:
        tier, discount = "silver", 5
    eligible = age >= 18 and input["verified"] == True and input["country"] != "XX" and age < 120
    return {"tier": tier, "discount": discount, "eligible": eligible}
`,
	rego: workload.TierRego,
}

var cart = sources{
	reprise: workload.Cart,
	expr: `
let subtotal = sum(filter(items, .in_stock == true), .price * .quantity);
let discount = subtotal > 100000 ? int(subtotal / 10) : 0;
{subtotal: subtotal, discount: discount, total: subtotal - discount}`,
	cel: `
cel.bind(subtotal, items.filter(item, item.in_stock == true).fold(item, s, s + int(item.price) * int(item.quantity)),
cel.bind(discount, subtotal > 100000 ? subtotal / 10 : 0,
	{"subtotal": subtotal, "discount": discount, "total": subtotal - discount}))`,
	starlark: `
def decide(input):
    subtotal = 0
    for item in input["items"]:
        if item["in_stock"] == True:
            subtotal += item["price"] * item["quantity"]
    discount = subtotal // 10 if subtotal > 100000 else 0
    return {"subtotal": subtotal, "discount": discount, "total": subtotal - discount}
`,
	rego: `package bench
subtotal := sum([n | some item in input.items; item.in_stock == true; n := item.price * item.quantity])
discount := floor(subtotal / 10) if subtotal > 100000 else := 0
result := {"subtotal": subtotal, "discount": discount, "total": subtotal - discount}
`,
}

// expr, CEL and Rego have no loop statement, so they fold or sum over a range.
var loop = sources{
	reprise: workload.Loop,
	expr:    `sum(0..rounds-1, (# * 3 + 1) % 7)`,
	cel:     `lists.range(rounds).fold(i, s, s + (i * 3 + 1) % 7)`,
	starlark: `
def decide(input):
    s = 0
    for i in range(input["rounds"]):
        s = s + (i * 3 + 1) % 7
    return s
`,
	rego: `package bench
result := sum([n | some i in numbers.range(0, input.rounds - 1); n := ((i * 3) + 1) % 7])
`,
}
