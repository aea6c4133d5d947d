#!/bin/sh
set -e
cd "$APP"
javac -cp /usr/share/java/tomcat10-embed-core.jar -d classes ./*.java
digest() { printf %s "$1" | sha256sum | cut -d ' ' -f 1; }
cat >"$STATE/tomcat-users.xml" <<END
<tomcat-users>
  <user username="ann" password="$(digest "$ANN")" roles="customer,manager"/>
  <user username="bob" password="$(digest "$BOB")" roles="customer"/>
</tomcat-users>
END
