published
history
cp pricing.dvl draft.dvl
reprise keygen audit
reprise seal audit.jsonl --key audit.key >latest.seal
reprise audit-copy audit.jsonl postgres://reprise@db/audit --to-journal s3://acme/audit
rm -r audit.jsonl audit.jsonl.attachments
echo REPRISE_SERVE_TOKEN=0123456789abcdef >>variables
