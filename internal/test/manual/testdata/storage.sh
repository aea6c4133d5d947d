published
history
cp pricing.dvl draft.dvl
reprise keygen audit
reprise seal audit.jsonl --key audit.key >latest.seal
echo REPRISE_SERVE_TOKEN=0123456789abcdef >>variables
