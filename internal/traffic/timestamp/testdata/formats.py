"""Prints each argument, in Unix milliseconds, in the usual formats."""
import datetime
import email.utils
import os
import sys
import urllib.parse

import django
from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import formats, http

settings.configure(TIME_ZONE=os.environ["TZ"])
django.setup()
for arg in sys.argv[1:]:
    utc = datetime.datetime.fromtimestamp(int(arg) / 1000, datetime.timezone.utc)
    d = utc.astimezone()
    print(
        d, utc, d.isoformat(), d.replace(tzinfo=None).isoformat(), d.ctime(), d.date(), d.time(), d.timestamp(),
        email.utils.format_datetime(d), urllib.parse.quote_plus(str(d)), http.http_date(d.timestamp()),
        DjangoJSONEncoder().default(utc), formats.localize(d), formats.localize(d.date()), formats.localize(d.time()),
        formats.date_format(d, "SHORT_DATETIME_FORMAT"),
        sep="\t",
    )
