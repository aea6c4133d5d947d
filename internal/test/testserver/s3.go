package testserver

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const region = "us-east-1"

// S3 is an S3 server with a bucket for tests.
type S3 struct {
	*Process // nil unless it was started here
	Endpoint string
	Bucket   string
	Client   *minio.Client

	accessKey, secretKey string
}

// UseS3 returns the server in $REPRISE_TEST_S3, given as
// http://ACCESS:SECRET@HOST:PORT/BUCKET, or else starts one for this test.
func UseS3(t testing.TB) *S3 {
	t.Helper()
	location := os.Getenv("REPRISE_TEST_S3")
	if location == "" {
		return StartS3(t)
	}
	u, err := url.Parse(location)
	if err != nil || u.User == nil {
		t.Fatal("REPRISE_TEST_S3 must have the form http://ACCESS:SECRET@HOST:PORT/BUCKET")
	}
	s := &S3{Endpoint: u.Scheme + "://" + u.Host, Bucket: strings.Trim(u.Path, "/"), accessKey: u.User.Username()}
	s.secretKey, _ = u.User.Password()
	if err := s.connect(); err != nil {
		t.Fatal(err)
	}
	return s
}

// StartS3 starts a server for this test alone, which may then stop and start it.
func StartS3(t testing.TB) *S3 {
	t.Helper()
	s, err := LaunchS3()
	return closeAtEnd(t, s, err)
}

// Env returns the variables, as NAME=value, that send a client to this server with its keys, and nowhere else.
func (s *S3) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + s.accessKey, "AWS_SECRET_ACCESS_KEY=" + s.secretKey, "AWS_SESSION_TOKEN=",
		"AWS_ENDPOINT_URL_S3=" + s.Endpoint, "AWS_REGION=" + region,
	}
}

// URL returns what $REPRISE_TEST_S3 takes.
func (s *S3) URL() string {
	keys := url.UserPassword(s.accessKey, s.secretKey).String()
	return strings.Replace(s.Endpoint, "://", "://"+keys+"@", 1) + "/" + s.Bucket
}

// SetEnv sets [S3.Env] in this process until the test ends.
func (s *S3) SetEnv(t testing.TB) {
	for _, variable := range s.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// NewPrefix returns the URL of a prefix that holds nothing. It names the server, and needs the keys in [S3.Env].
func (s *S3) NewPrefix() string {
	return "s3://" + s.Bucket + "/" + uniqueName() + "?endpoint=" + s.Endpoint
}

func (s *S3) connect() (err error) {
	scheme, host, _ := strings.Cut(s.Endpoint, "://")
	s.Client, err = minio.New(host, &minio.Options{
		Creds:      credentials.NewStaticV4(s.accessKey, s.secretKey, ""),
		Secure:     scheme == "https",
		Region:     region,
		MaxRetries: 1,
	})
	return err
}

// LaunchS3 starts SeaweedFS. The caller must close it.
func LaunchS3() (_ *S3, err error) {
	weed, err := exec.LookPath("weed")
	if err != nil {
		return nil, fmt.Errorf("SeaweedFS is %w: install it (conda-forge: seaweedfs) with weed on the path", ErrNotInstalled)
	}
	services := []string{"s3", "master", "volume", "filer"}
	ports, err := FreePorts(2 * len(services))
	if err != nil {
		return nil, err
	}
	p := &Process{stopSignal: os.Kill}
	if p.dir, err = os.MkdirTemp("", "reprise-s3"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	s := &S3{
		Process:   p,
		Endpoint:  fmt.Sprint("http://127.0.0.1:", ports[0]),
		Bucket:    "reprise",
		accessKey: "tester",
		secretKey: "open-sesame-0815",
	}
	identities := fmt.Sprintf(
		`{"identities":[{"name":"tester","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin"]}]}`,
		s.accessKey, s.secretKey)
	err = errors.Join(s.connect(), os.WriteFile(filepath.Join(p.dir, "s3.json"), []byte(identities), 0o600))
	if err != nil {
		return nil, err
	}
	args := []string{
		"-logtostderr", "server", "-dir=" + p.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=256",
		"-volume.max=100", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
		"-s3.localSocket=" + filepath.Join(p.dir, "s3.sock"), "-filer.localSocket=" + filepath.Join(p.dir, "filer.sock"),
	}
	for i, service := range services {
		args = append(args, fmt.Sprintf("-%s.port=%d", service, ports[2*i]),
			fmt.Sprintf("-%s.port.grpc=%d", service, ports[2*i+1]))
		p.leftovers = append(p.leftovers, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[2*i+1]))
	}
	p.command = func() *exec.Cmd { return exec.Command(weed, args...) }
	p.ready = func(ctx context.Context) error {
		if exists, _ := s.Client.BucketExists(ctx, s.Bucket); !exists {
			if err := s.Client.MakeBucket(ctx, s.Bucket, minio.MakeBucketOptions{}); err != nil {
				return err
			}
		}
		// The server takes its first put, then stalls the next until it is 15 s old.
		for range 3 {
			_, err := s.Client.PutObject(ctx, s.Bucket, uniqueName(), strings.NewReader("ready"), 5, minio.PutObjectOptions{})
			if err != nil {
				return err
			}
		}
		return nil
	}
	return s, p.Start()
}
