#!/bin/sh
exec /usr/bin/python3 "$APP/stock.py" serve
