history
echo "HASH=$(reprise audit-verify audit.jsonl | sed -n 's/^latest hash: //p')" >>variables
