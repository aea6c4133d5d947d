package main

import (
	"context"
	"encoding/json"

	"github.com/expr-lang/expr"
	exprvm "github.com/expr-lang/expr/vm"
	goccy "github.com/goccy/go-json"
	"github.com/google/cel-go/cel"
	celast "github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"
	starlarkjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/reprise/reprise/bench/workload"
	"github.com/reprise/reprise/rule"
)

// Every engine compiles once and reuses what its documentation says can be reused.
// No peer counts steps or has a limit set.

func asBytes(v any) []byte    { return v.([]byte) }
func marshalled(v any) []byte { return must(json.Marshal(v)) }

func decodeAll[T any](t task, decode func([]byte) T) (decoded []T) {
	for _, input := range t.inputs {
		decoded = append(decoded, decode(input))
	}
	return decoded
}

// reprise always encodes its result, on decoded input too.
func repriseEntries(t task) []*entry {
	ctx := context.Background()
	program := must(rule.Compile(t.name, []byte(t.reprise), rule.Limits{}))
	runner := must(program.NewRunner(rule.Options{}))
	decoded := decodeAll(t, func(data []byte) *rule.Input { return must(rule.ParseInput(data, rule.Limits{})) })
	response := func(v any) []byte { return v.(*rule.Result).Response }
	return []*entry{
		{engine: ours, text: response, run: func(i int) any { return must(runner.Run(ctx, t.inputs[i])) }},
		{
			engine: ours + " with no Runner",
			text:   response,
			run:    func(i int) any { return must(program.Run(ctx, t.inputs[i], rule.Options{})) },
		},
		{
			engine:  ours,
			decoded: true,
			text:    response,
			run:     func(i int) any { return must(runner.RunInput(ctx, decoded[i])) },
		},
	}
}

// exampleEntry times an example whose answers [workload.Examples] has checked.
func exampleEntry(e *workload.Example) *entry {
	ctx := context.Background()
	runner := must(e.Program.NewRunner(e.Options))
	return &entry{
		engine: ours,
		task:   "examples/" + e.Name,
		inputs: len(e.Inputs),
		run:    func(i int) any { return must(runner.Run(ctx, e.Inputs[i])) },
	}
}

// The inputs as Go types, with which expr checks types and reads fields by index.
type (
	tierInput struct {
		Age      int    `json:"age" expr:"age"`
		Country  string `json:"country" expr:"country"`
		Orders   int    `json:"orders" expr:"orders"`
		Spend    int    `json:"spend" expr:"spend"`
		Verified bool   `json:"verified" expr:"verified"`
	}
	cartInput struct {
		Items []*struct {
			SKU      string `json:"sku" expr:"sku"`
			Price    int    `json:"price" expr:"price"`
			Quantity int    `json:"quantity" expr:"quantity"`
			InStock  bool   `json:"in_stock" expr:"in_stock"`
		} `json:"items" expr:"items"`
	}
	loopInput struct {
		Rounds int `json:"rounds" expr:"rounds"`
	}
)

func exprEntries(t task) []*entry {
	switch t.name {
	case "tier":
		return append(exprOn[tierInput](t), exprOnMaps(t)...)
	case "cart":
		return append(exprOn[cartInput](t), exprOnMaps(t)...)
	}
	return exprOn[loopInput](t)
}

func exprOn[T any](t task) []*entry {
	program := must(expr.Compile(t.expr, expr.Env(new(T))))
	machine := new(exprvm.VM)
	decode := func(unmarshal func([]byte, any) error, data []byte) *T {
		env := new(T)
		check(unmarshal(data, env))
		return env
	}
	decoded := decodeAll(t, func(data []byte) *T { return decode(json.Unmarshal, data) })
	return []*entry{
		{engine: "expr on structs", text: asBytes, run: func(i int) any {
			return marshalled(must(machine.Run(program, decode(json.Unmarshal, t.inputs[i]))))
		}},
		{engine: goccyEntry, text: asBytes, run: func(i int) any {
			result := must(machine.Run(program, decode(goccy.Unmarshal, t.inputs[i])))
			return must(goccy.MarshalWithOption(result, goccy.UnorderedMap()))
		}},
		{
			engine:  "expr on structs",
			decoded: true,
			text:    marshalled,
			run:     func(i int) any { return must(machine.Run(program, decoded[i])) },
		},
	}
}

func decodeMap(data []byte) (m map[string]any) {
	check(json.Unmarshal(data, &m))
	return m
}

func exprOnMaps(t task) []*entry {
	decoded := decodeAll(t, decodeMap)
	program := must(expr.Compile(t.expr, expr.Env(decoded[0])))
	machine := new(exprvm.VM)
	return []*entry{
		{
			engine: "expr on maps",
			text:   asBytes,
			run:    func(i int) any { return marshalled(must(machine.Run(program, decodeMap(t.inputs[i])))) },
		},
		{
			engine:  "expr on maps",
			decoded: true,
			text:    marshalled,
			run:     func(i int) any { return must(machine.Run(program, decoded[i])) },
		},
	}
}

// celFold is "list.fold(element, total, step)" from 0, since CEL has no sum.
var celFold = cel.ReceiverMacro("fold",
	3, func(f cel.MacroExprFactory, list celast.Expr, args []celast.Expr) (celast.Expr, *cel.Error) {
		total := args[1].AsIdent()
		return f.NewComprehension(list, args[0].AsIdent(), total, f.NewLiteral(types.IntZero), f.NewLiteral(types.True),
			args[2], f.NewIdent(total)), nil
	})

func celEntries(t task) []*entry {
	env := must(cel.NewEnv(ext.Bindings(), ext.Lists(), cel.Macros(celFold),
		cel.Variable("age", cel.IntType), cel.Variable("orders", cel.IntType), cel.Variable("spend", cel.IntType),
		cel.Variable("country", cel.StringType), cel.Variable("verified", cel.BoolType), cel.Variable("rounds", cel.IntType),
		cel.Variable("items", cel.ListType(cel.MapType(cel.StringType, cel.DynType)))))
	checked, issues := env.Compile(t.cel)
	check(issues.Err())
	program := must(env.Program(checked, cel.EvalOptions(cel.OptOptimize)))
	decode := func(data []byte) cel.Activation {
		input := decodeMap(data)
		for key, v := range input {
			if n, ok := v.(float64); ok {
				input[key] = types.Int(n)
			}
		}
		return must(cel.NewActivation(input))
	}
	eval := func(input cel.Activation) ref.Val {
		result, _, err := program.Eval(input)
		return must(result, err)
	}
	text := func(v any) []byte {
		members, ok := v.(ref.Val).Value().(map[ref.Val]ref.Val)
		if !ok {
			return marshalled(v.(ref.Val).Value())
		}
		native := make(map[string]any, len(members))
		for key, member := range members {
			native[string(key.(types.String))] = member.Value()
		}
		return marshalled(native)
	}
	decoded := decodeAll(t, decode)
	return []*entry{
		{engine: "cel-go", text: asBytes, run: func(i int) any { return text(eval(decode(t.inputs[i]))) }},
		{engine: "cel-go", decoded: true, text: text, run: func(i int) any { return eval(decoded[i]) }},
	}
}

func starlarkEntries(t task) []*entry {
	thread := new(starlark.Thread)
	decide := must(starlark.ExecFileOptions(new(syntax.FileOptions), thread, t.name, t.starlark, nil))["decide"]
	call := func(f, argument starlark.Value) starlark.Value {
		return must(starlark.Call(thread, f, starlark.Tuple{argument}, nil))
	}
	decoder := starlarkjson.Module.Members["decode"]
	encoder := starlarkjson.Module.Members["encode"]
	decode := func(data []byte) starlark.Value { return call(decoder, starlark.String(data)) }
	text := func(v any) []byte { return []byte(call(encoder, v.(starlark.Value)).(starlark.String)) }
	decoded := decodeAll(t, decode)
	return []*entry{
		{engine: "Starlark", text: asBytes, run: func(i int) any { return text(call(decide, decode(t.inputs[i]))) }},
		{engine: "Starlark", decoded: true, text: text, run: func(i int) any { return call(decide, decoded[i]) }},
	}
}

func opaEntries(t task) []*entry {
	ctx := context.Background()
	query := must(rego.New(rego.Query("data.bench.result"), rego.Module(t.name+".rego", t.rego)).PrepareForEval(ctx))
	decode := func(data []byte) ast.Value { return must(ast.InterfaceToValue(decodeMap(data))) }
	eval := func(input ast.Value) any {
		return must(query.Eval(ctx, rego.EvalParsedInput(input), rego.EvalMetrics(metrics.NoOp())))[0].Expressions[0].Value
	}
	decoded := decodeAll(t, decode)
	return []*entry{
		{engine: "OPA", text: asBytes, run: func(i int) any { return marshalled(eval(decode(t.inputs[i]))) }},
		{engine: "OPA", decoded: true, text: marshalled, run: func(i int) any { return eval(decoded[i]) }},
	}
}
