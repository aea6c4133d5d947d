#!/bin/sh
set -e
cd "$APP"
ln -s "$MODULES" node_modules
node setup.js
