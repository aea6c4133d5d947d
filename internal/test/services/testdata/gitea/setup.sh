#!/bin/sh
set -e
export GITEA_WORK_DIR="$STATE"
mkdir -p "$STATE/custom/conf" "$STATE/data/jwt"
database="DB_TYPE = sqlite3
SQLITE_TIMEOUT = 20000"
if [ -n "$DB_HOST" ]; then
	database="DB_TYPE = postgres
HOST = $DB_HOST:$DB_PORT
NAME = $DB_NAME
USER = $DB_USER
PASSWD = $DB_PASSWORD"
fi
cat >"$STATE/custom/conf/app.ini" <<END
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $PORT
DOMAIN = 127.0.0.1
ROOT_URL = $PUBLIC_URL/
OFFLINE_MODE = true
DISABLE_SSH = true

[database]
$database

[security]
INSTALL_LOCK = true
SECRET_KEY = $(gitea generate secret SECRET_KEY)
INTERNAL_TOKEN = $(gitea generate secret INTERNAL_TOKEN)

[oauth2]
JWT_SECRET = $(gitea generate secret JWT_SECRET)

[cron]
ENABLED = false

[cron.update_checker]
ENABLED = false
END
# Gitea would otherwise spend seconds making this key each time that it starts from this state.
openssl genpkey -algorithm RSA -out "$STATE/data/jwt/private.pem"
gitea migrate
gitea admin user create --admin --username ann --email ann@example.com --password "$ANN" --must-change-password=false
