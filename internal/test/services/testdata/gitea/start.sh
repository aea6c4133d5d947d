#!/bin/sh
set -e
export GITEA_WORK_DIR="$STATE"
cd "$STATE"
setting() { printf '\n[%s]\n%s = %s\n' "$@" >>custom/conf/app.ini; }
plant() {
	case $1 in
	template)
		mkdir -p custom/templates/custom
		echo '<a class="item" href="{{.RepoLink}}/graph">Graph</a>' >custom/templates/custom/extra_tabs.tmpl
		;;
	visibility) setting service DEFAULT_USER_VISIBILITY limited ;;
	time-zone) setting time DEFAULT_UI_LOCATION Europe/Berlin ;;
	remember) setting security LOGIN_REMEMBER_DAYS 30 ;;
	samesite) setting session SAME_SITE strict ;;
	signin-view) setting service REQUIRE_SIGNIN_VIEW true ;;
	watch) setting service AUTO_WATCH_NEW_REPOS false ;;
	organizations) setting service DEFAULT_ALLOW_CREATE_ORGANIZATION false ;;
	paging) setting ui EXPLORE_PAGING_NUM 19 ;;
	esac
}
for change in $(echo "$PLANT" | tr , ' '); do
	plant "$change"
done
exec gitea web
