package cli

import (
	"context"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise/ledger"
)

func TestSealScripts(t *testing.T) {
	runScripts(t, "testdata/seal", scriptCommands{"addrecords": addRecords})
}

// addRecords is "addrecords FILE REMARK...": it appends a record for each remark.
func addRecords(ts *testscript.TestScript, _ bool, args []string) {
	log, err := ledger.OpenFile(context.Background(), ts.MkAbs(args[0]), ledger.Options{Write: true})
	ts.Check(err)
	defer log.Close()
	for _, remark := range args[1:] {
		members := []byte(`{"remark":` + strconv.Quote(remark) + `}`)
		_, err := log.Append(context.Background(), ledger.Draft{Kind: "test", Members: members})
		ts.Check(err)
	}
}
