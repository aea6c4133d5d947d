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
	seen      observer

	// These are fixed once the store is open.
	noRemover bool // the bucket has versions, so every removal is refused and no writer needs a lease
	retention bool // Object Lock keeps every version for a time
}

// attempts is how often a request is tried, with pauses of up to a second between.
var attempts = 15

// newClient fetches the keys at once, so that a failure to get them is not reported as a failure of the store.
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
		keys = credentials.New(&keyCache{source: source})
		c.keysFrom = "the keys come from " + source.name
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

// wrapError adds the operation and the object's URL to err, and maps S3's error codes to those of package fs.
func (c *client) wrapError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	switch response := minio.ToErrorResponse(err); {
	case response.Code == minio.NoSuchKey, response.Code == minio.NoSuchVersion:
		err = fs.ErrNotExist
	case response.Code == minio.NoSuchBucket:
		// This must not match fs.ErrNotExist, or callers would conclude that one object is absent.
		err = errNoBucket
	case response.StatusCode == http.StatusPreconditionFailed:
		err = fs.ErrExist
	case response.StatusCode == http.StatusForbidden:
		err = fmt.Errorf("%w (%s)", err, c.keysFrom)
	}
	return &fs.PathError{Op: op, Path: "s3://" + c.bucket + "/" + c.prefix + name, Err: err}
}

var errNoBucket = errors.New("the bucket does not exist")

// withCallTimeout bounds a call that transfers size bytes, so that a network that drops packets silently is
// noticed. It allows two minutes, plus a second for each 100 kB.
func withCallTimeout(ctx context.Context, size int) (context.Context, context.CancelFunc) {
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
func (c *client) read(
	ctx context.Context, name string, opts minio.GetObjectOptions, use func(io.Reader, minio.ObjectInfo) error,
) error {
	const tries = 3
	for try := 1; ; try++ {
		limited, cancel := context.WithCancel(ctx)
		body, info, _, err := c.core.GetObject(limited, c.bucket, c.prefix+name, opts)
		if err != nil {
			cancel()
			return c.wrapError("get", name, err)
		}
		timed, stop := withCallTimeout(limited, int(info.Size))
		context.AfterFunc(timed, cancel)
		err = errors.Join(use(body, info), body.Close())
		stop()
		if err == nil || try == tries {
			return c.wrapError("get", name, err)
		}
	}
}

func (c *client) put(ctx context.Context, name string, data []byte) error {
	return c.putWith(ctx, name, data, minio.PutObjectOptions{})
}

func (c *client) putWith(ctx context.Context, name string, data []byte, opts minio.PutObjectOptions) error {
	ctx, cancel := withCallTimeout(ctx, len(data))
	defer cancel()
	// With this checksum the server refuses bytes that were damaged on the way.
	sum := md5.Sum(data)
	opts.DisableContentSha256 = true
	checksum := base64.StdEncoding.EncodeToString(sum[:])
	body := bytes.NewReader(data)
	_, err := c.core.PutObject(ctx, c.bucket, c.prefix+name, body, body.Size(), checksum, "", opts)
	return c.wrapError("put", name, err)
}

// putNew creates an object, and fails with [fs.ErrExist] if someone else already has. If a response is lost, the
// retry finds the object that this call itself made. A random token in the object's metadata tells the two cases
// apart.
func (c *client) putNew(ctx context.Context, name string, data []byte) error {
	const tokenKey = "Reprise-Token"
	token := rand.Text()
	opts := minio.PutObjectOptions{UserMetadata: map[string]string{tokenKey: token}}
	opts.SetMatchETagExcept("*")
	err := c.putWith(ctx, name, data, opts)
	for try := 1; try < attempts && isConflict(err); try++ {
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

// isConflict reports whether a conditional put collided with a concurrent one, and should be repeated.
func isConflict(err error) bool {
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
			return c.wrapError("list", dir, info.Err)
		}
		if name := strings.TrimPrefix(info.Key, base); name != "" && !strings.HasSuffix(name, "/") {
			if err := visit(object{name, info.Size, info.LastModified}); err != nil {
				return err
			}
		}
	}
	// A cancelled listing ends without an error, and must not be mistaken for a complete one.
	return ctx.Err()
}

func (c *client) list(ctx context.Context, dir, start string) (objects []object, err error) {
	err = c.each(ctx, dir, start, func(o object) error {
		objects = append(objects, o)
		return nil
	})
	return objects, err
}

// remove deletes objects, of which some may be absent. In a bucket with versions it deletes all their versions. If
// Object Lock or the keys' permissions forbid that, it falls back on a plain delete, which leaves delete markers.
func (c *client) remove(ctx context.Context, names ...string) error {
	if len(names) > 0 && c.deletesVersions() {
		if err := c.removeVersions(ctx, names, allVersions); !isRefusal(err) {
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
		return ignoreAbsent(c.wrapError("delete", strings.TrimPrefix(o.Key, c.prefix), err))
	}
	results, err := c.core.RemoveObjectsWithIter(ctx, c.bucket, slices.Values(objects), minio.RemoveObjectsOptions{})
	if err != nil {
		return c.wrapError("delete", "", err)
	}
	for result := range results {
		err = cmp.Or(err, ignoreAbsent(c.wrapError("delete", strings.TrimPrefix(result.ObjectName, c.prefix), result.Err)))
	}
	return cmp.Or(err, ctx.Err())
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
