#!/bin/sh
set -e
cd "$APP"
mkdir lib
for jar in tomcat10-embed-core jakarta-annotation-api HikariCP slf4j-api slf4j-nop postgresql; do
	ln -s "/usr/share/java/$jar.jar" lib
done
javac -J-XX:TieredStopAtLevel=1 -cp 'lib/*' -d classes ./*.java
java -XX:TieredStopAtLevel=1 -cp 'classes:lib/*' Setup
