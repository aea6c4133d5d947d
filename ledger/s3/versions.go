package s3

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
)

// evidence is an [http.RoundTripper] that notes what the server's answers give away about the bucket.
// That needs no permission, and it notices versioning that is turned on while the store is open.
type evidence struct {
	next http.RoundTripper

	versioned atomic.Bool // the bucket has, or has had, versioning
	retained  atomic.Bool // an object has an Object Lock retention period
	google    atomic.Bool // the server is Google Cloud Storage
}

func (e *evidence) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := e.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	header := response.Header
	// The answer to a put proves nothing: Cloudflare R2 keeps no versions, and has an id there all the same.
	id := header.Get("X-Amz-Version-Id")
	if request.Method == http.MethodGet && id != "" && id != "null" || header.Get("X-Amz-Delete-Marker") == "true" {
		e.versioned.Store(true)
	}
	if header.Get("X-Amz-Object-Lock-Retain-Until-Date") != "" {
		e.retained.Store(true)
	}
	if header.Get("X-Guploader-Uploadid") != "" || header.Get("X-Goog-Generation") != "" {
		e.google.Store(true)
	}
	return response, nil
}

// removeVersions deletes objects by version id, which leaves neither old versions nor delete markers.
func (c *client) removeVersions(ctx context.Context, names []string) error {
	wanted, start := make(map[string]bool, len(names)), names[0]
	for _, name := range names {
		wanted[c.prefix+name] = true
		for !strings.HasPrefix(name, start) {
			start = start[:len(start)-1]
		}
	}
	var versions, markers []minio.ObjectInfo
	listing := minio.ListObjectsOptions{Prefix: c.prefix + start, WithVersions: true, Recursive: true}
	for info := range c.core.ListObjectsIter(ctx, c.bucket, listing) {
		switch {
		case info.Err != nil:
			return c.failed("list the versions of", start, info.Err)
		case wanted[info.Key] && info.IsDeleteMarker:
			markers = append(markers, info)
		case wanted[info.Key]:
			versions = append(versions, info)
		}
	}
	// The markers go last, since one that went before the version under it would bring the object back.
	if err := c.delete(ctx, versions); err != nil {
		return err
	}
	return c.delete(ctx, markers)
}
