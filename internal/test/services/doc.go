// Package services records and replays real services with the real command, and with no setting of any kind: Django,
// Express, Tomcat and Gitea. The unchanged build must pass, each planted change must fail, and no secret may be stored.
// The package has only tests. Start at prove.
//
// Each directory of testdata is a service as its framework's users would write it. Never change one to suit reprise.
// Its setup.sh makes the first state, and its start.sh runs it, with the change that $PLANT names.
//
//	go test ./internal/test/services -v -run Django -rounds 10
//	go test ./internal/test/services -v -run Django -keep /tmp/kept
//	PLANT=trial /tmp/kept/django/replay.sh --show-values
package services
