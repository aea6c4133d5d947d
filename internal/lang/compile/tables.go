package compile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/near"
	"github.com/reprise/reprise/internal/lang/syntax"
	"github.com/reprise/reprise/internal/lang/table"
	"github.com/reprise/reprise/internal/lang/types"
)

// declaredTable is a table and where the rule declares it.
type declaredTable struct {
	*table.Table // nil if it could not be read
	declaration  *syntax.Table
	result       *types.Type          // of a look-up
	compared     map[*types.Type]bool // the types of key that checkListedTexts has seen
	searched     map[string]bool      // the types of key for which it has been searched for gaps
}

func (r *resolver) readTables(files Files) {
	for _, d := range r.Tables {
		if earlier := r.tables[d.Name.Key]; earlier != nil {
			r.reportTwice(d.Name, "table", earlier.declaration.Line)
			continue
		}
		r.tables[d.Name.Key] = &declaredTable{
			Table: r.readTable(files, d), declaration: d, compared: map[*types.Type]bool{}, searched: map[string]bool{},
		}
	}
}

func (r *resolver) readTable(files Files, d *syntax.Table) *table.Table {
	r.inheritBooleans(d)
	t, notes, err := files.Table(r.Paths[r.FileOf(d.Line)], d)
	if err != nil {
		r.Report(syntax.Errorf(d.Pos, "%v", err).Hintf("correct the file, or this declaration of it"))
		return nil
	}
	for _, note := range notes {
		r.Note(d.Pos, fmt.Sprintf("%q, for the table %s: %s", t.File, t.Name, note))
	}
	hidden, _ := t.Unreachable()
	for _, row := range hidden {
		r.Warn(syntax.Errorf(d.Pos, "%s: %v", t.File, row).Hintf("remove the row, or correct its tests or its place"))
	}
	return t
}

// inheritBooleans declares each column of tests that has the name of a boolean input, so that Y and 1 are read as true.
func (r *resolver) inheritBooleans(d *syntax.Table) {
	for _, by := range d.By {
		isDeclared := slices.ContainsFunc(d.Layout.Columns, func(c types.Column) bool { return c.Key == by.Key })
		if t := r.InputType.Field(by.Key); t != nil && t.Kind == types.Boolean && !isDeclared {
			d.Layout.Columns = append(d.Layout.Columns, types.Column{Key: by.Key, Type: t})
		}
	}
}

func (r *resolver) lookUpTable(e *syntax.LookUp) {
	r.expressions(syntax.Children(e)...)
	if by := r.tables[e.Table.Key].declaration.By; len(by) != len(e.Keys) {
		r.Report(syntax.Errorf(e.Pos, "%s is looked up by %s, but is given %d values", e.Table.Key, keysOf(by), len(e.Keys)).
			Hintf("give one for each column, in that order; inside a list or a record, put the look-up in parentheses"))
	}
}

func keysOf(names []*syntax.Name) string {
	keys := make([]string, len(names))
	for i, n := range names {
		keys[i] = n.Key
	}
	return strings.Join(keys, ", ")
}

// checkLookUp compares the types of a look-up's keys with its table, and returns the type of its result.
func (c *typeChecker) checkLookUp(e *syntax.LookUp) *types.Type {
	t := c.tables[e.Table.Key]
	if t.result == nil {
		t.result = withChoices(t.Table)
	}
	keyTypes := make([]*types.Type, len(e.Keys))
	for i, key := range e.Keys {
		keyTypes[i] = c.typeOf(key)
		if keyTypes[i] == nil {
			continue
		}
		if err := t.CheckKeyType(i, keyTypes[i]); err != nil {
			c.Report(syntax.Errorf(key.Position(), "%v", err).Hintf("the keys are %s, in that order", keysOf(t.declaration.By)))
			return nil
		}
		c.checkListedTexts(t, i, keyTypes[i])
	}
	c.checkKeyOrder(e, t.declaration.By)
	c.warnOfGaps(t, keyTypes, e.Default != nil)
	if e.Default != nil {
		return c.withDefault(t.result, e.Default)
	}
	return t.result
}

// withChoices returns the type of t's results, in which a column of a few different texts is "one of" those.
func withChoices(t *table.Table) *types.Type {
	const most = 64
	result := t.ResultType()
	if !t.Policy.SingleHit() {
		return result
	}
	row := &types.Type{Kind: types.Record, Fields: slices.Clone(result.Fields)}
	for i, column := range t.Results {
		narrowed := *column.Type
		if narrowed.Kind != types.Text || narrowed.Choices != nil {
			continue
		}
		for _, r := range t.Rows {
			if v := r.Results[i]; !v.IsNil() && len(narrowed.Choices) <= most && !slices.ContainsFunc(narrowed.Choices, v.Equal) {
				narrowed.Choices = append(narrowed.Choices, v)
			}
		}
		if len(narrowed.Choices) <= most {
			row.Fields[slices.Index(row.Keys(), column.Key)].Type = &narrowed
		}
	}
	return row
}

// checkListedTexts reports a cell that misspells a value of its key's "one of" which no other cell lists.
func (c *typeChecker) checkListedTexts(t *declaredTable, column int, key *types.Type) {
	if key.Kind != types.Text || key.Choices == nil || t.compared[key] {
		return
	}
	t.compared[key] = true
	strangers := t.ListedTexts(column)
	var unlisted []string
	for _, choice := range key.Choices {
		if _, listed := strangers[choice.Text()]; !listed {
			unlisted = append(unlisted, choice.Text())
		}
		delete(strangers, choice.Text())
	}
	slips := near.Slips(slices.Sorted(maps.Keys(strangers)), unlisted)
	for _, choice := range unlisted {
		if cell := slips[choice]; cell != "" {
			c.Report(syntax.Errorf(t.declaration.Pos, "%s:%d: the %s is never %q", t.File, strangers[cell], t.By[column].Key, cell).
				Hintf("the closest is %q; if that is another value, give it a row too", choice))
		}
	}
}

// checkKeyOrder reports keys that have the names of the table's columns, in another order.
func (c *typeChecker) checkKeyOrder(e *syntax.LookUp, by []*syntax.Name) {
	for i, key := range e.Keys {
		for j := range i {
			if lastKey(key) == by[j].Key && lastKey(e.Keys[j]) == by[i].Key {
				c.Report(syntax.Errorf(key.Position(), "%s and %s are the wrong way round", by[i].Key, by[j].Key).
					Hintf("the keys are %s, in that order; if you mean to swap two, put them in parentheses", keysOf(by)))
			}
		}
	}
}

func lastKey(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Name:
		return sourceKey(e.Key)
	case *syntax.Field:
		return e.Key
	}
	return ""
}

// withDefault returns the type of a look-up that has a default. Where a row is a record, the default must be one too,
// and must not have another field in place of a row's. The slip would show only for the rare input that no row matches.
func (c *typeChecker) withDefault(result *types.Type, otherwise syntax.Expr) *types.Type {
	t := c.typeOf(otherwise)
	if t == nil || t == nilType || result.Kind != types.Record {
		return c.join(result, t)
	}
	example := fmt.Sprintf("write it like: otherwise (record with E as %s)", strings.Join(result.Keys(), " and E as "))
	if t.Kind != types.Record {
		c.Report(syntax.Errorf(otherwise.Position(), "the default is %s, but a row is a record", nounOf(t)).
			Hintf("%s", example))
	}
	for _, f := range t.Fields {
		if result.Field(f.Key) == nil && c.inferred[t] && len(t.Fields) <= len(result.Fields) {
			c.Report(syntax.Errorf(otherwise.Position(), "the default has the field %s, and a row does not", f.Key).
				Hintf("%s", example))
		}
	}
	return c.join(result, t)
}

// warnOfGaps gives examples of keys that no row matches. Nearly every table lacks some text, so that is left out.
// With a default, only the gaps that look like mistakes are reported, since the default would hide them.
func (c *typeChecker) warnOfGaps(t *declaredTable, keyTypes []*types.Type, hasDefault bool) {
	const mostSearches = 8
	search := fmt.Sprint(keyTypes, hasDefault)
	if !t.Policy.NeedsMatch() || t.searched[search] || len(t.searched) == mostSearches {
		return
	}
	t.searched[search] = true
	gaps, complete := t.Gaps(keyTypes)
	var examples []string
	for _, gap := range gaps {
		if gap.Sort == table.BetweenBands || !hasDefault && gap.Sort != table.Unlisted {
			examples = append(examples, t.DescribeKeys(gap.Keys))
		}
	}
	at := t.declaration.Pos
	if examples != nil {
		c.Warn(syntax.Errorf(at, "%s has a gap: no row matches %s", t.File, strings.Join(examples, "; nor ")).
			Hintf(`add a row, narrow the type of the input (as to a whole number or a range), or give a default with "otherwise"`))
	} else if !complete && !hasDefault {
		c.Warn(syntax.Errorf(at, "%s is too intricate to search fully for gaps", t.File).
			Hintf("a look-up that no row matches will still stop the run"))
	}
}

func (c *compiler) lookUpInTable(dst register, e *syntax.LookUp) {
	c.orDefault(dst, e.Default, func(result register) {
		keys := c.operands(result, e.Keys)[1:]
		c.emit(bytecode.LookUp, append([]register{result, c.text(e.Table.Key), c.boolean(e.Default == nil)}, keys...)...)
	})
}

func (c *compiler) get(dst register, e *syntax.Get) {
	c.orDefault(dst, e.Default, func(result register) {
		c.emit(bytecode.Get, result, c.operand(e.Key), c.operand(e.Record), c.boolean(e.Default == nil))
	})
}

// orDefault emits a look-up and, if it has a default, code that replaces nil with that.
func (c *compiler) orDefault(dst register, otherwise syntax.Expr, lookUp func(result register)) {
	if otherwise == nil {
		lookUp(dst)
		return
	}
	result := c.temporary()
	found := new(label)
	lookUp(result)
	c.jump(bytecode.JumpPresent, found, result)
	c.assign(result, otherwise)
	c.place(found)
	c.emit(bytecode.Move, dst, result)
}
