package cli

import (
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise/internal/test/testserver"
)

// TestFleetScripts gives scripts the command "servers", which sets $DB to a new
// database and $S3 and $S3B to empty prefixes.
func TestFleetScripts(t *testing.T) {
	t.Parallel()
	postgres := testserver.UsePostgres(t)
	s3 := testserver.UseS3(t)
	runScripts(t, "testdata/fleet", scriptCommands{
		"addrecords": addRecords,
		"holds":      holdsText,
		"longfile":   longFile,
		"view":       view,
		// "download PREFIX DIR" copies every object under an s3:// URL.
		"download": func(ts *testscript.TestScript, _ bool, args []string) {
			location, err := url.Parse(args[0])
			ts.Check(err)
			under := minio.ListObjectsOptions{Prefix: strings.Trim(location.Path, "/") + "/", Recursive: true}
			for object := range s3.Client.ListObjects(t.Context(), s3.Bucket, under) {
				ts.Check(object.Err)
				path := filepath.Join(ts.MkAbs(args[1]), object.Key)
				ts.Check(s3.Client.FGetObject(t.Context(), s3.Bucket, object.Key, path, minio.GetObjectOptions{}))
			}
		},
		"servers": func(ts *testscript.TestScript, _ bool, _ []string) {
			ts.Setenv("DB", postgres.NewDatabase(t))
			ts.Setenv("S3", s3.NewPrefix())
			ts.Setenv("S3B", s3.NewPrefix())
			for _, variable := range s3.Env() {
				name, value, _ := strings.Cut(variable, "=")
				ts.Setenv(name, value)
			}
		},
	})
}

func TestHidePasswords(t *testing.T) {
	for message, want := range map[string]string{
		`unexpected argument "postgres://me:s3/c@ret@db/audit"`: `unexpected argument "postgres://me:xxxxx@db/audit"`,
		`open postgres:/me:secret@db/audit: no such file`:       `open postgres:/me:xxxxx@db/audit: no such file`,
		`open PostgreSQL://db/audit?a=b&password=secret&c=d`:    `open PostgreSQL://db/audit?a=b&password=xxxxx&c=d`,
		`open host=db password='a secret' user=me`:              `open host=db password=xxxxx user=me`,
		`open s3://key:secret@bucket`:                           `open s3://key:xxxxx@bucket`,
		`open postgres://me@db:5432/audit: refused`:             `open postgres://me@db:5432/audit: refused`,
	} {
		if got := hidePasswords(message); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
