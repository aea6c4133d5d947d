package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/value"
)

// Policy is a hit policy: it says what a look-up gives when several rows match.
type Policy string

// The policies, as a rule writes them.
const (
	Unique       Policy = "unique"       // no two rows may overlap
	First        Policy = "first"        // the first row that matches
	Any          Policy = "any"          // rows may overlap if their results are equal
	Priority     Policy = "priority"     // the row whose results rank highest
	Collect      Policy = "collect"      // a list, in the order of the sheet
	OutputOrder  Policy = "output order" // a list, by rank and then in the order of the sheet
	CollectSum   Policy = "collect sum"
	CollectMin   Policy = "collect min"
	CollectMax   Policy = "collect max"
	CollectCount Policy = "collect count"
)

var policies = []Policy{
	Unique, First, Any, Priority, Collect, OutputOrder, CollectSum, CollectMin, CollectMax, CollectCount,
}

var policyAliases = map[string]Policy{
	"":                Unique,
	"rule order":      Collect,
	"collect minimum": CollectMin,
	"collect maximum": CollectMax,
}

// ParsePolicy reads the words after "hit policy", without any "of COLUMN". No words mean Unique.
func ParsePolicy(words string) (Policy, error) {
	words = strings.Join(strings.Fields(strings.ToLower(words)), " ")
	if p, ok := policyAliases[words]; ok {
		return p, nil
	}
	if slices.Contains(policies, Policy(words)) {
		return Policy(words), nil
	}
	var names []string
	for _, p := range policies {
		names = append(names, string(p))
	}
	if closest := near.Closest(words, names); closest != "" {
		return "", fmt.Errorf("there is no hit policy %q; closest is %q", words, closest)
	}
	return "", fmt.Errorf("there is no hit policy %q; write one of %s", words, strings.Join(names, ", "))
}

// SingleHit reports whether a look-up gives the record of one row.
func (p Policy) SingleHit() bool { return p == Unique || p == First || p == Any || p == Priority }

// NeedsMatch reports whether a look-up has no result unless a row matches. The other policies give an empty list or 0.
func (p Policy) NeedsMatch() bool { return p.SingleHit() || p == CollectMin || p == CollectMax }

// Aggregates reports whether p works on the one column that [Table.Aggregate] names.
func (p Policy) Aggregates() bool { return p == CollectSum || p == CollectMin || p == CollectMax }

func (p Policy) ranks() bool { return p == Priority || p == OutputOrder }

// ranks returns each row's rank, which is lower for a higher priority: the positions of its results among the values
// of "one of", from the leftmost such column. A nil result comes after them all. If the policy does not rank, every
// rank is empty.
func (t *Table) ranks() [][]int32 {
	ranks := make([][]int32, len(t.Rows))
	for i, c := range t.Results {
		if !t.Policy.ranks() || c.Type.Choices == nil {
			continue
		}
		positions := map[string]int32{value.Value{}.String(): int32(len(c.Type.Choices))}
		for position, choice := range c.Type.Choices {
			positions[choice.String()] = int32(position)
		}
		var spelling []byte
		for r, row := range t.Rows {
			spelling = value.AppendJSON(spelling[:0], row.Results[i])
			ranks[r] = append(ranks[r], positions[string(spelling)])
		}
	}
	return ranks
}

// precedence returns the indexes of the rows in the order in which the policy prefers or lists them.
func (t *Table) precedence() []int32 {
	order := countTo(len(t.Rows))
	if t.Policy.ranks() {
		ranks := t.ranks()
		slices.SortStableFunc(order, func(a, b int32) int { return slices.Compare(ranks[a], ranks[b]) })
	}
	return order
}

// countTo returns the numbers from 0 to n-1.
func countTo(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}
