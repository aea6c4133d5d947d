history
cp "$REPO/examples/agent/testdata/TestRefund.tape.jsonl" before.tape.jsonl
sed 's/4690/4200/g' before.tape.jsonl >after.tape.jsonl
