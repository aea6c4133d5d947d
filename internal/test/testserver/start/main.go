// Start runs PostgreSQL and SeaweedFS on loopback until its standard input ends,
// for many runs of the tests to share. Once they are ready it prints a line of
// shell that points the tests at them.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/reprise/reprise/internal/test/testserver"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	postgres, err := testserver.LaunchPostgres()
	if err != nil {
		return err
	}
	defer postgres.Close()
	s3, err := testserver.LaunchS3()
	if err != nil {
		return err
	}
	defer s3.Close()
	fmt.Printf("export REPRISE_TEST_POSTGRES='%s' REPRISE_TEST_S3='%s'\n", postgres.URL, s3.URL())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
