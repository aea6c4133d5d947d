#!/bin/sh
set -e
cd "$APP"
ln -s "$MODULES" node_modules
node -e '
const users = require("./users");
users.create("ann", process.env.ANN, "admin");
users.create("bob", process.env.BOB, "customer");
'
