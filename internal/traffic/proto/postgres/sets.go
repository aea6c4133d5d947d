package postgres

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/sqltext"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// A set is values whose order means nothing: the list of an IN, or the array of an ANY or an ALL. Services often fill
// one from a hash table.
type set struct {
	members []int // positions among the query's values
	array   bool  // its one member is an array, whose elements are the set
}

// sets finds those of a query. A parameter that is also used elsewhere is in none.
func (q *query) sets() (found []set) {
	a := q.statement()
	var positions map[int]int // of values, by where their tokens start
	for t := a.tokens(); len(t) > 0; {
		isList := t.take("in", "(") || t.take("any", "(", "array", "[") || t.take("all", "(", "array", "[")
		if !isList && !t.take("any", "(") && !t.take("all", "(") {
			t.next()
			continue
		}
		if positions == nil {
			positions = q.positions()
		}
		members := t.takeValues(positions)
		if isList && len(members) > 1 || !isList && len(members) == 1 {
			found = append(found, set{members: members, array: !isList})
		}
	}
	return found
}

func (q *query) positions() map[int]int {
	a := q.statement()
	positions := make(map[int]int)
	for i, literal := range a.Literals {
		positions[literal.Start] = len(q.params) + i
	}
	firstUse := make(map[int]int)
	for _, token := range a.Tokens {
		n, _ := strconv.Atoi(token.Value)
		if token.Kind != sqltext.Param || n < 1 || n > len(q.params) {
			continue
		}
		if start, used := firstUse[n]; used {
			delete(positions, start)
			continue
		}
		firstUse[n] = token.Start
		positions[token.Start] = n - 1
	}
	return positions
}

// takeValues returns the positions of the values up to a closing bracket, if they are all of one kind, have the same
// cast, and are all that is there.
func (t *tokens) takeValues(positions map[int]int) (members []int) {
	var kind sqltext.Kind
	var firstCast string
	for len(*t) > 0 {
		position, isValue := positions[(*t)[0].Start]
		if !isValue {
			return nil
		}
		token := t.next()
		var cast string
		if t.take("::") {
			cast = t.next().Value
			if t.take("[", "]") {
				cast += "[]"
			}
		}
		if members == nil {
			kind = token.Kind
			firstCast = cast
		}
		if token.Kind != kind || cast != firstCast {
			return nil
		}
		members = append(members, position)
		if t.takeAny(")", "]") != "" {
			return members
		}
		if !t.take(",") {
			return nil
		}
	}
	return nil
}

// get returns the members of the set, given all the query's values.
func (s set) get(values []cell) (members []cell) {
	if !s.array {
		for _, i := range s.members {
			members = append(members, values[i])
		}
		return members
	}
	array, ok := asArray(values[s.members[0]].data)
	if !ok {
		return nil
	}
	for _, e := range array.Elements {
		var c cell
		if e.Valid {
			c = cell{textCell, e.String}
		}
		members = append(members, c)
	}
	return members
}

// put stores what get returned, in another order.
func (s set) put(values, members []cell) {
	if !s.array {
		for i, position := range s.members {
			values[position] = members[i]
		}
		return
	}
	whole := &values[s.members[0]]
	array, ok := asArray(whole.data)
	if !ok {
		return
	}
	for i, c := range members {
		array.Elements[i] = pgtype.Text{String: c.data, Valid: c.kind != nullCell}
	}
	whole.data = string(array.Append(nil))
}

// unlabelled returns a cell as two redactors would both have it.
func (c cell) unlabelled() cell { return cell{c.kind, redact.Unlabel(c.data)} }

// sortSets puts each set of the query's values in one order.
func (q *query) sortSets(values []cell) {
	for _, s := range q.sets() {
		members := s.get(values)
		slices.SortFunc(members, func(a, b cell) int {
			return cmp.Or(cmp.Compare(a.unlabelled().data, b.unlabelled().data), cmp.Compare(a.kind, b.kind))
		})
		s.put(values, members)
	}
}

// InOrderOf implements [proto.Reorderable].
func (x *Exchange) InOrderOf(recorded, translated proto.Replayable) (_ proto.Replayable, moved bool) {
	q := &x.request.query
	was, isOurs := recorded.(*Exchange)
	seen, alsoOurs := translated.(*Exchange)
	if !isOurs || !alsoOurs || was.request.statement().Text != q.statement().Text {
		return x, false
	}
	sets := q.sets()
	if len(sets) == 0 {
		return x, false
	}
	values := q.values()
	wasValues := was.request.values()
	seenValues := seen.request.values()
	if len(wasValues) != len(values) || len(seenValues) != len(values) {
		return x, false
	}
	for _, s := range sets {
		members := s.get(values)
		if ordered := inOrderOf(s.get(wasValues), s.get(seenValues), members); !slices.Equal(ordered, members) {
			s.put(values, ordered)
			moved = true
		}
	}
	if !moved {
		return x, false
	}
	out := *x
	out.request.query = q.with(values, nil)
	return &out, true
}

// inOrderOf moves each member whose translation was recorded to that place. The others, such as values that are fresh
// and not yet bound, fill the remaining places in the order that they had.
func inOrderOf(recorded, translated, members []cell) []cell {
	if len(recorded) != len(members) || len(translated) != len(members) {
		return members
	}
	places := make(map[cell][]int)
	for i, c := range recorded {
		places[c.unlabelled()] = append(places[c.unlabelled()], i)
	}
	ordered := make([]cell, len(members))
	filled := make([]bool, len(members))
	var others []cell
	for i, c := range translated {
		free := places[c.unlabelled()]
		if len(free) == 0 {
			others = append(others, members[i])
			continue
		}
		ordered[free[0]] = members[i]
		filled[free[0]] = true
		places[c.unlabelled()] = free[1:]
	}
	for i := range ordered {
		if !filled[i] {
			ordered[i] = others[0]
			others = others[1:]
		}
	}
	return ordered
}
