// Runs decisions in GoRules ZEN for main.go. Each line of standard input is a request, and gets one line of answer.
const { ZenDecisionContent, ZenEngine } = require("@gorules/zen-engine");
const readline = require("node:readline");

const engine = new ZenEngine();
const loaded = new Map();

const microsecondsIn = { ns: 0.001, "µs": 1, ms: 1000, s: 1e6 };

// ZEN reports the time that its Rust core took as text, such as "41.2µs".
function microseconds(performance) {
  const [, amount, unit] = performance.match(/^([\d.]+)(\D+)$/);
  return Number(amount) * microsecondsIn[unit];
}

const operations = {
  async load({ name, graph, inputs }) {
    const decision = engine.createDecision(new ZenDecisionContent(graph));
    loaded.set(name, { decision, inputs });
    const answers = [];
    for (const input of inputs) {
      answers.push((await decision.evaluate(input)).result.rate ?? null);
    }
    return { answers };
  },

  async time({ name }) {
    const { decision, inputs } = loaded.get(name);
    const reported = [];
    const start = process.hrtime.bigint();
    for (const input of inputs) {
      reported.push((await decision.evaluate(input)).performance);
    }
    const total = Number(process.hrtime.bigint() - start) / 1000;
    const core = reported.reduce((sum, text) => sum + microseconds(text), 0);
    return { total: total / inputs.length, core: core / inputs.length };
  },
};

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    console.log(JSON.stringify(await operations[request.op](request)));
  }
  engine.dispose();
})();
