#!/bin/sh
set -e
cd "$APP"
export DJANGO_SETTINGS_MODULE=settings
/usr/bin/python3 -m django makemigrations club
/usr/bin/python3 -m django migrate
/usr/bin/python3 -m django loaddata boats.json
export DJANGO_SUPERUSER_PASSWORD="$ANN"
/usr/bin/python3 -m django createsuperuser --noinput --username ann --email ann@example.com
