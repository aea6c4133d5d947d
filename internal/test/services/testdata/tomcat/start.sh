#!/bin/sh
cd "$APP"
# The web.xml files read these properties.
auditors=manager
csrf=true
httponly=true
case $PLANT in
role) auditors=customer ;;
csrf) csrf=false ;;
httponly) httponly=false ;;
esac
exec java -cp classes:/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/jakarta-annotation-api.jar \
	-Dauditors=$auditors -Dcsrf=$csrf -Dhttponly=$httponly Main
