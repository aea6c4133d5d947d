#!/bin/sh
set -e
cd "$APP"
export DJANGO_SETTINGS_MODULE=settings
/usr/bin/python3 -m django migrate --run-syncdb
export DJANGO_SUPERUSER_PASSWORD="$ANN"
/usr/bin/python3 -m django createsuperuser --noinput --username ann --email ann@example.com
