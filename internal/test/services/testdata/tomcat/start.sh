#!/bin/sh
cd "$APP"
# The web.xml files read these properties.
auditors=manager
csrf=true
httponly=true
case ,$PLANT, in *,role,*) auditors=customer ;; esac
case ,$PLANT, in *,csrf,*) csrf=false ;; esac
case ,$PLANT, in *,httponly,*) httponly=false ;; esac
exec java -XX:TieredStopAtLevel=1 -cp 'classes:lib/*' -Dauditors=$auditors -Dcsrf=$csrf -Dhttponly=$httponly Main
