published
history
reprise keygen audit
reprise seal audit.jsonl --key audit.key >monday.seal
