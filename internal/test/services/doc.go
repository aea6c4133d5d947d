// Package services records and replays real services with the real command, and with no setting of any kind: Django,
// Express, Tomcat and Gitea, each with three users at once. Their databases are stopped after the recording, and
// nothing is restored. The unchanged build must pass, each planted change must fail, and no secret may be stored.
// The package has only tests. Start at prove.
//
// Each directory of testdata is a service as its framework's users would write it. Never change one to suit reprise.
// Its setup.sh makes the first state, and its start.sh runs it, with the changes that $PLANT lists.
//
//	go test ./internal/test/services -v -run Django -rounds 10 -each -timeout 1h
//	go test ./internal/test/services -v -run Django/calibrate -keep /tmp/kept
//	PLANT=trial,rollback /tmp/kept/django/replay.sh --show-values
package services
