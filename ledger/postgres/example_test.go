package postgres_test

import (
	"context"
	"fmt"
	"log"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	audit, err := postgres.Open(ctx, "postgres://reprise@localhost/audit?log=refunds", ledger.Options{Write: true})
	if err != nil {
		log.Fatal(err)
	}
	defer audit.Close()
	fmt.Println(audit.Append(ctx, ledger.Draft{Kind: "refund", Members: []byte(`{"order":"A-1"}`)}))
}
