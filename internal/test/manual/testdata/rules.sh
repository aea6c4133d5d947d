history
printf 'Amount,Region\n40,home\n250,islands\n' >orders.csv
# Line 9 is a paused run.
printf 'Rule:\n  id: loan.review\n  version: 1.0.0\nCheckpoint "Approve?" asking for verdict, underwriter\nRespond with verdict\n' >review.dvl
reprise run review.dvl --audit-log audit.jsonl --journal audit.jsonl.attachments || [ $? = 7 ]
