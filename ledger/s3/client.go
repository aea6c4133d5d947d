package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// client is the few S3 calls that a store needs, on names below its prefix. An
// absent object is an error that matches [fs.ErrNotExist].
type client struct {
	core      *minio.Core
	transport *http.Transport
	bucket    string
	prefix    string // empty, or ending in "/"
	query     string // as the URL had it
}

// attempts is how often a request is tried, with pauses of up to a second between.
var attempts = 15

// newClient quotes nothing of a URL that it cannot parse, since that may hold a secret.
func newClient(location string) (*client, error) {
	u, err := url.Parse(location)
	switch {
	case err != nil || u.Scheme != "s3" || u.Host == "" || u.Fragment != "":
		return nil, errors.New("an S3 URL has the form s3://bucket/prefix")
	case u.User != nil || strings.Contains(u.Path, "@") && u.Port() != "":
		return nil, errors.New("an S3 URL takes no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case s3utils.CheckValidBucketNameStrict(u.Host) != nil:
		return nil, errors.New("an S3 URL has the form s3://bucket/prefix, and that is not a bucket's name; to name a server, add ?endpoint=URL")
	}
	query, err := url.ParseQuery(u.RawQuery)
	endpoint := cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com")
	region := cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	query.Del("endpoint")
	query.Del("region")
	if err != nil || len(query) > 0 {
		return nil, errors.New("an S3 URL takes only the parameters endpoint and region")
	}
	server, err := url.Parse(endpoint)
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.User != nil || strings.Trim(server.Path, "/") != "" {
		return nil, errors.New("an S3 endpoint has the form https://host:port")
	}
	c := &client{bucket: u.Host, query: u.RawQuery}
	if path := strings.Trim(u.Path, "/"); path != "" {
		if c.prefix = path + "/"; !fs.ValidPath(path) || path == "." {
			return nil, errors.New(`an S3 prefix cannot have an empty part, "." or ".."`)
		}
	}
	keys := credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	if c.transport, err = minio.DefaultTransport(server.Scheme == "https"); err != nil {
		return nil, err
	}
	c.core, err = minio.NewCore(server.Host, &minio.Options{
		Creds: keys, Secure: server.Scheme == "https", Region: region, Transport: c.transport, MaxRetries: attempts,
	})
	return c, err
}

func (c *client) String() string {
	return (&url.URL{Scheme: "s3", Host: c.bucket, Path: strings.TrimSuffix(c.prefix, "/"), RawQuery: c.query}).String()
}

func (c *client) failed(op, name string, err error) error {
	if err == nil {
		return nil
	}
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case response.Code == minio.NoSuchBucket:
		// This must not read as one absent object, which would be taken as an answer.
		err = errNoBucket
	case response.StatusCode == http.StatusPreconditionFailed:
		err = fs.ErrExist
	case response.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("%w (the keys come from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the shared credentials file)", err)
	}
	return &fs.PathError{Op: op, Path: "s3://" + c.bucket + "/" + c.prefix + name, Err: err}
}

var errNoBucket = errors.New("the bucket does not exist")

// within bounds one call, so that a silent network is noticed. It allows 100 kB a second.
func within(ctx context.Context, size int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 2*time.Minute+time.Duration(size)*10*time.Microsecond)
}

func (c *client) get(ctx context.Context, name string) (data []byte, err error) {
	err = c.read(ctx, name, minio.GetObjectOptions{}, func(body io.Reader, _ minio.ObjectInfo) error {
		data, err = io.ReadAll(body)
		return err
	})
	return data, err
}

// getAt fills p, which must lie within the object.
func (c *client) getAt(ctx context.Context, name string, p []byte, offset int64) error {
	var opts minio.GetObjectOptions
	if err := opts.SetRange(offset, offset+int64(len(p))-1); err != nil {
		return err
	}
	return c.read(ctx, name, opts, func(body io.Reader, _ minio.ObjectInfo) error {
		_, err := io.ReadFull(body, p)
		return err
	})
}

// read tries again when a body is cut off, which the library leaves to its caller.
func (c *client) read(ctx context.Context, name string, opts minio.GetObjectOptions, use func(io.Reader, minio.ObjectInfo) error) error {
	const tries = 3
	for try := 1; ; try++ {
		limited, cancel := context.WithCancel(ctx)
		body, info, _, err := c.core.GetObject(limited, c.bucket, c.prefix+name, opts)
		if err != nil {
			cancel()
			return c.failed("get", name, err)
		}
		timed, stop := within(limited, int(info.Size))
		context.AfterFunc(timed, cancel)
		err = errors.Join(use(body, info), body.Close())
		if stop(); err == nil || try == tries {
			return c.failed("get", name, err)
		}
	}
}

func (c *client) put(ctx context.Context, name string, data []byte) error {
	return c.putWith(ctx, name, data, minio.PutObjectOptions{})
}

func (c *client) putWith(ctx context.Context, name string, data []byte, opts minio.PutObjectOptions) error {
	ctx, cancel := within(ctx, len(data))
	defer cancel()
	// With this checksum the server refuses bytes that were damaged on the way.
	sum := md5.Sum(data)
	opts.DisableContentSha256 = true
	_, err := c.core.PutObject(ctx, c.bucket, c.prefix+name, bytes.NewReader(data), int64(len(data)), base64.StdEncoding.EncodeToString(sum[:]), "", opts)
	return c.failed("put", name, err)
}

// putNew fails with [fs.ErrExist] if someone else made the object. A token tells
// that apart from a repeated request of our own, whose first answer was lost.
func (c *client) putNew(ctx context.Context, name string, data []byte) error {
	const tokenKey = "Reprise-Token"
	token := rand.Text()
	opts := minio.PutObjectOptions{UserMetadata: map[string]string{tokenKey: token}}
	opts.SetMatchETagExcept("*")
	err := c.putWith(ctx, name, data, opts)
	for try := 1; try < attempts && conflict(err); try++ {
		err = c.putWith(ctx, name, data, opts)
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	readErr := c.read(ctx, name, minio.GetObjectOptions{}, func(_ io.Reader, info minio.ObjectInfo) error {
		if info.UserMetadata[tokenKey] == token {
			err = nil
		}
		return nil
	})
	return cmp.Or(ignoreAbsent(readErr), err)
}

// conflict reports whether a conditional put met another that was under way, and should be repeated.
func conflict(err error) bool {
	response, ok := errors.AsType[minio.ErrorResponse](err)
	return ok && response.StatusCode == http.StatusConflict
}

// object is one entry of a listing.
type object struct {
	name     string // within the directory listed
	size     int64
	modified time.Time // by the server's clock
}

// each lists, in order, the objects directly in dir whose names begin with start.
func (c *client) each(ctx context.Context, dir, start string, visit func(object) error) error {
	base := c.prefix
	if dir != "" {
		base += dir + "/"
	}
	for info := range c.core.ListObjectsIter(ctx, c.bucket, minio.ListObjectsOptions{Prefix: base + start}) {
		if info.Err != nil {
			return c.failed("list", dir, info.Err)
		}
		if name := strings.TrimPrefix(info.Key, base); name != "" && !strings.HasSuffix(name, "/") {
			if err := visit(object{name, info.Size, info.LastModified}); err != nil {
				return err
			}
		}
	}
	// A cancelled listing just stops, and must not pass for a whole one.
	return ctx.Err()
}

func (c *client) list(ctx context.Context, dir, start string) (objects []object, err error) {
	err = c.each(ctx, dir, start, func(o object) error {
		objects = append(objects, o)
		return nil
	})
	return objects, err
}

// remove deletes objects, of which some may be absent.
func (c *client) remove(ctx context.Context, names ...string) error {
	if len(names) == 1 {
		return ignoreAbsent(c.failed("delete", names[0], c.core.RemoveObject(ctx, c.bucket, c.prefix+names[0], minio.RemoveObjectOptions{})))
	}
	objects := make([]minio.ObjectInfo, len(names))
	for i, name := range names {
		objects[i].Key = c.prefix + name
	}
	results, err := c.core.RemoveObjectsWithIter(ctx, c.bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return c.failed("delete", "", err)
	}
	for result := range results {
		err = cmp.Or(err, ignoreAbsent(c.failed("delete", strings.TrimPrefix(result.ObjectName, c.prefix), result.Err)))
	}
	return cmp.Or(err, ctx.Err())
}

// keepsVersions reports whether the bucket may hold on to what is deleted.
func (c *client) keepsVersions(ctx context.Context) (bool, error) {
	config, err := c.core.GetBucketVersioning(ctx, c.bucket)
	if minio.ToErrorResponse(err).StatusCode == http.StatusNotImplemented {
		return false, nil
	}
	return config.Enabled() || config.Suspended(), c.failed("get the versioning of", "", err)
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
