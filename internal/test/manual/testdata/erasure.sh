history

# Three runs that read one watchlist, the last for the person on it.
printf 'ssn,name\n111-22-3333,Maria Zeta\n' >watch.csv
cat >screen.dvl <<-'END'
	Rule:
	  id: screen
	  version: 1.0.0
	Permissions:
	  Read changing files
	Read CSV from "watch.csv" as watchlist
	Respond with (any of watchlist where ssn is who)
END
printf '{"who":"%s"}\n' 7 9 111-22-3333 | reprise run screen.dvl --inputs - --audit-log screen.jsonl --journal screen.jsonl.attachments

# A rule that has the list as its own file.
sed -e 's/changing files/files/' -e 's/id: screen/id: onboard/' screen.dvl >onboard.dvl
reprise run onboard.dvl --input '{"who":"111-22-3333"}' --audit-log onboard.jsonl --journal onboard.jsonl.attachments

# Two logs in one store. Without its marks a store is as an earlier release left it.
for year in 2026 2027; do
	echo '{"id":5,"who":"7"}' | reprise run screen.dvl --inputs - --audit-log $year.jsonl --journal $year
	cp -R $year/. store
done
rm -r store/marks
