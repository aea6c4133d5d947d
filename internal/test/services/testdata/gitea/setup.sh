#!/bin/sh
set -e
export GITEA_WORK_DIR="$STATE"
mkdir -p "$STATE/custom/conf" "$STATE/data/jwt"
cat >"$STATE/custom/conf/app.ini" <<END
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $PORT
DOMAIN = 127.0.0.1
ROOT_URL = $PUBLIC_URL/
OFFLINE_MODE = true
DISABLE_SSH = true

[database]
DB_TYPE = sqlite3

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
