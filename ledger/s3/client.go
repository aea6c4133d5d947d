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
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// client is the few S3 calls that a store needs, on names below its prefix. An
// absent object is an error that matches [fs.ErrNotExist].
type client struct {
	location
	core      *minio.Core
	transport *http.Transport
	keysFrom  string // for messages
	seen      evidence

	// These are fixed once the store is open.
	noRemover bool // the bucket has versions, so every remover is refused and no writer needs a lease
	retention bool // Object Lock keeps every version for a time
}

// attempts is how often a request is tried, with pauses of up to a second between.
var attempts = 15

// newClient logs in, so that a failure to is not taken for one of the store.
func newClient(ctx context.Context, text string) (*client, error) {
	where, err := parseLocation(text)
	if err != nil {
		return nil, err
	}
	c := &client{location: where, keysFrom: "the URL has anonymous=true, so no keys were sent"}
	keys := credentials.NewStatic("", "", "", credentials.SignatureAnonymous)
	if !c.anonymous {
		source, err := findKeySource(c.region)
		if err != nil {
			return nil, err
		}
		keys, c.keysFrom = credentials.New(&login{source: source}), "the keys come from "+source.name
	}
	if _, err := keys.GetWithContext(&credentials.CredContext{Context: ctx}); err != nil {
		return nil, err
	}
	secure := c.server.Scheme == "https"
	if c.transport, err = minio.DefaultTransport(secure); err != nil {
		return nil, err
	}
	c.seen.next = c.transport
	c.core, err = minio.NewCore(c.server.Host, &minio.Options{
		Creds: keys, Secure: secure, Region: c.region, Transport: &c.seen, MaxRetries: attempts,
	})
	return c, err
}

func (c *client) failed(op, name string, err error) error {
	if err == nil {
		return nil
	}
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchKey, response.Code == minio.NoSuchVersion:
		err = fs.ErrNotExist
	case response.Code == minio.NoSuchBucket:
		// This must not read as one absent object, which would be taken as an answer.
		err = errNoBucket
	case response.StatusCode == http.StatusPreconditionFailed:
		err = fs.ErrExist
	case response.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("%w (%s)", err, c.keysFrom)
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
		stop()
		if err == nil || try == tries {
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

// remove deletes objects, of which some may be absent. From a bucket with versions it deletes those too, unless
// Object Lock or the keys' permissions forbid that. Only then does it leave delete markers.
func (c *client) remove(ctx context.Context, names ...string) error {
	if len(names) > 0 && c.deletesVersions() {
		if err := c.removeVersions(ctx, names, allVersions); !declined(err) {
			return err
		}
	}
	objects := make([]minio.ObjectInfo, len(names))
	for i, name := range names {
		objects[i].Key = c.prefix + name
	}
	return c.delete(ctx, objects)
}

// delete deletes by key, and by version id where one is given.
func (c *client) delete(ctx context.Context, objects []minio.ObjectInfo) error {
	if len(objects) == 1 {
		o := objects[0]
		err := c.core.RemoveObject(ctx, c.bucket, o.Key, minio.RemoveObjectOptions{VersionID: o.VersionID})
		return ignoreAbsent(c.failed("delete", strings.TrimPrefix(o.Key, c.prefix), err))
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

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
