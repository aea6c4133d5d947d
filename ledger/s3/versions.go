package s3

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
)

// observer is an [http.RoundTripper] that notes what the headers of responses reveal about the bucket. That needs
// no permission, and it notices versioning that is turned on while the store is open.
type observer struct {
	next http.RoundTripper

	versioned atomic.Bool // the bucket has, or has had, versioning
	retained  atomic.Bool // an object has an Object Lock retention period
	google    atomic.Bool // the server is Google Cloud Storage
}

func (o *observer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	header := response.Header
	// A version id in the response to a put proves nothing: Cloudflare R2 sends one although it keeps no versions.
	id := header.Get("X-Amz-Version-Id")
	hasVersion := request.Method == http.MethodGet && id != "" && id != "null"
	if hasVersion || header.Get("X-Amz-Delete-Marker") == "true" {
		o.versioned.Store(true)
	}
	if header.Get("X-Amz-Object-Lock-Retain-Until-Date") != "" {
		o.retained.Store(true)
	}
	if header.Get("X-Guploader-Uploadid") != "" || header.Get("X-Goog-Generation") != "" {
		o.google.Store(true)
	}
	return response, nil
}

// deletesVersions reports whether there are versions to delete, and Object Lock is not known to forbid that.
func (c *client) deletesVersions() bool { return c.seen.versioned.Load() && !c.retention }

// overwrite puts an object that may exist, and deletes the versions that it replaces.
func (c *client) overwrite(ctx context.Context, name string, data []byte) error {
	err := c.put(ctx, name, data)
	if err == nil && c.deletesVersions() {
		_ = c.removeVersions(ctx, []string{name}, noncurrentVersions) // if this fails, the next overwrite does it
	}
	return err
}

func allVersions(minio.ObjectInfo) bool { return true }

func noncurrentVersions(version minio.ObjectInfo) bool { return !version.IsLatest }

// removeVersions deletes by version id, which leaves no delete markers.
func (c *client) removeVersions(ctx context.Context, names []string, which func(minio.ObjectInfo) bool) error {
	wanted := make(map[string]bool, len(names))
	start := names[0]
	for _, name := range names {
		wanted[c.prefix+name] = true
		for !strings.HasPrefix(name, start) {
			start = start[:len(start)-1]
		}
	}
	var versions, deleteMarkers []minio.ObjectInfo
	listing := minio.ListObjectsOptions{Prefix: c.prefix + start, WithVersions: true, Recursive: true}
	for info := range c.core.ListObjectsIter(ctx, c.bucket, listing) {
		switch {
		case info.Err != nil:
			return c.wrapError("list the versions of", start, info.Err)
		case !wanted[info.Key] || !which(info):
		case info.IsDeleteMarker:
			deleteMarkers = append(deleteMarkers, info)
		default:
			versions = append(versions, info)
		}
	}
	// The delete markers go last: deleting one before the version under it would bring the object back.
	if err := c.delete(ctx, versions); err != nil {
		return err
	}
	return c.delete(ctx, deleteMarkers)
}
