#!/bin/sh
set -e
export GITEA_WORK_DIR="$STATE"
cd "$STATE"
setting() { printf '\n[%s]\n%s = %s\n' "$@" >>custom/conf/app.ini; }
case $PLANT in
template)
	mkdir -p custom/templates/custom
	echo '<a class="item" href="{{.RepoLink}}/graph">Graph</a>' >custom/templates/custom/extra_tabs.tmpl
	;;
visibility) setting service DEFAULT_USER_VISIBILITY limited ;;
time-zone) setting time DEFAULT_UI_LOCATION Europe/Berlin ;;
remember) setting security LOGIN_REMEMBER_DAYS 30 ;;
samesite) setting session SAME_SITE strict ;;
signin-view) setting service REQUIRE_SIGNIN_VIEW true ;;
esac
exec gitea web
