#!/bin/sh
cd "$APP"
exec /usr/bin/python3 -B accounts.py
