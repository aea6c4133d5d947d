#!/bin/sh
cd "$APP"
NODE_ENV=production exec node server.js
