#!/bin/sh
cd "$APP"
export DJANGO_SETTINGS_MODULE=settings
exec /usr/bin/python3 -m gunicorn --workers 2 --threads 2 --preload --bind "127.0.0.1:$PORT" \
	'django.core.wsgi:get_wsgi_application()'
