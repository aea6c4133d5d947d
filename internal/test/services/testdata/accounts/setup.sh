#!/bin/sh
set -e
printf '[record]\nredact = ["column.users.ssn", "rows[*].salary"]\n' >reprise.toml
cd "$APP"
exec /usr/bin/python3 -B -c 'import accounts; accounts.setup()'
