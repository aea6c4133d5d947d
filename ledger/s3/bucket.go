package s3

import (
	"context"
	"crypto/rand"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
)

// settings is what a bucket says about keeping deleted objects.
type settings struct {
	versioning string // its status, or "" if it never had any
	unknown    error  // why the bucket could not be asked about versioning
	objectLock bool
	retention  bool // Object Lock keeps every new object for a time
}

// CheckRemoval returns an error unless a [ledger.Removal] would delete attachments permanently. The result is the
// same whether or not the store is open for writing. A store that is not open for writing puts and deletes one
// lease to find out, if its keys allow that.
func (s *store) CheckRemoval(ctx context.Context) error {
	c := s.client
	if c.erasure == erasureOff {
		return fmt.Errorf("nothing can be erased from %s: its URL has erasure=off\n"+
			"hint: if the bucket does delete for good, leave that parameter out", c)
	}
	found, err := c.getSettings(ctx)
	if err != nil {
		return err
	}
	if err := c.checkErasable(found); err != nil || s.queue != nil {
		return err // a store that is open for writing has been probed
	}
	if err := c.probe(ctx); err != nil && !errors.Is(err, errPutDenied) {
		return err
	}
	return c.checkErasable(found)
}

// checkBucket returns an error if the bucket cannot be written safely. It leaves no object behind.
func (c *client) checkBucket(ctx context.Context) (settings, error) {
	found, err := c.getSettings(ctx)
	if err != nil {
		return found, err
	}
	// A bucket with versions is not probed, because Object Lock might keep the probe's object.
	if err := c.checkErasable(found); err != nil || c.seen.versioned.Load() {
		return found, err
	}
	if err := c.probe(ctx); err != nil {
		return found, err
	}
	return found, c.checkErasable(found)
}

func (c *client) getSettings(ctx context.Context) (found settings, err error) {
	ctx, cancel := withCallTimeout(ctx, 0)
	defer cancel()
	versioning, err := c.core.GetBucketVersioning(ctx, c.bucket)
	switch {
	case isRefusal(err):
		found.unknown = err
	case err != nil:
		return found, c.wrapError("get the versioning of", "", err)
	case versioning.Enabled() || versioning.Suspended():
		found.versioning = strings.ToLower(versioning.Status)
	}
	// Object Lock needs versioning, which was checked above. So it is safe to go on if this request is refused.
	lock, mode, _, _, err := c.core.GetObjectLockConfig(ctx, c.bucket)
	switch {
	case isRefusal(err):
		found.retention = c.seen.retained.Load()
		found.objectLock = found.retention
	case err != nil:
		return found, c.wrapError("get the Object Lock settings of", "", err)
	default:
		found.objectLock = lock == "Enabled"
		found.retention = mode != nil && mode.IsValid()
	}
	if found.versioning != "" || found.objectLock {
		c.seen.versioned.Store(true)
	}
	return found, nil
}

// isRefusal reports whether the server refuses a request or does not support it, as opposed to failing temporarily.
func isRefusal(err error) bool {
	if _, other := errors.AsType[xml.UnmarshalError](err); other {
		return true // the server mistook the request for another, such as a listing
	}
	response, ok := errors.AsType[minio.ErrorResponse](err)
	if !ok || response.Code == minio.NoSuchBucket {
		return false
	}
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusNotImplemented:
		return true
	}
	return response.StatusCode == 0 // for one object of a bulk delete
}

// checkErasable returns an error if the bucket may keep deleted objects, unless the URL has erasure=off.
// erasure=assume covers only what the bucket cannot show; it never overrides what the bucket does show.
func (c *client) checkErasable(found settings) error {
	const (
		giveUp = "to store here all the same and never erase, add erasure=off to the URL's parameters"
		move   = "use a bucket that has never had versioning (audit-copy moves a store); " + giveUp
	)
	var cause, hint string
	switch {
	case c.erasure == erasureOff:
		return nil
	case found.objectLock:
		cause = "its bucket has Object Lock, which keeps deleted objects"
		hint = move
	case found.versioning != "":
		cause = "its bucket has versioning (" + found.versioning + "), which keeps deleted objects"
		hint = move
	case c.seen.versioned.Load():
		cause = "the server's answers show that its bucket has versioning, which keeps deleted objects"
		hint = move
	case c.erasure == erasureAssumed:
		return nil
	case c.seen.google.Load():
		cause = "Google Cloud Storage has soft delete on by default, " +
			"which keeps deleted objects and cannot be seen through S3"
		hint = "turn soft delete off, and say so by adding erasure=assume to the URL's parameters; " + giveUp
	case found.unknown != nil:
		cause = fmt.Sprintf("its bucket may keep deleted objects, and GetBucketVersioning failed: %v", found.unknown)
		hint = "allow s3:GetBucketVersioning, or add erasure=assume to the URL's parameters if you know that " +
			"the bucket has never had versioning or soft delete; " + giveUp
	default:
		return nil
	}
	return fmt.Errorf("nothing can be erased for good from %s: %s\nhint: %s", c, cause, hint)
}

var errPutDenied = errors.New("the store cannot be written")

// probe puts an object, tries to create it again, and deletes it. The [observer] also learns from the responses.
// The object is named like a lease, so if this process is killed, another deletes it once it has expired.
func (c *client) probe(ctx context.Context) error {
	name := path.Join(leaseDir, string(asWriter)+"-"+strings.ToLower(rand.Text()))
	err := c.put(ctx, name, []byte(asWriter))
	if isRefusal(err) {
		return fmt.Errorf("%w: %w", errPutDenied, err)
	}
	if err == nil {
		err = c.checkConditionalPut(ctx, name, []byte(asWriter))
	}
	// A put that failed may still have been stored, and a leftover lease would delay a removal.
	cleaning, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	removeErr := c.remove(cleaning, name)
	if removeErr == nil && c.seen.versioned.Load() {
		// The delete that revealed versioning left a delete marker.
		_ = c.removeVersions(cleaning, []string{name}, allVersions)
	}
	if err == nil && isRefusal(removeErr) {
		return fmt.Errorf("objects cannot be deleted from %s, which writing and erasing both need: %w\n"+
			"hint: allow s3:DeleteObject under the prefix, and lift any retention rule on it", c, removeErr)
	}
	return err
}

// checkConditionalPut checks that the server refuses to create an object that exists. name must exist and hold
// data. A server that allowed it would let two callers create the same mark.
func (c *client) checkConditionalPut(ctx context.Context, name string, data []byte) error {
	const hint = "hint: use a server with conditional writes, or a directory; this store can still be read and copied"
	err := c.putNew(ctx, name, data)
	response, _ := errors.AsType[minio.ErrorResponse](err)
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err == nil:
		return fmt.Errorf("the server of %s ignores If-None-Match on a put, "+
			"so a paused run could be resumed twice\n%s", c, hint)
	case response.StatusCode == http.StatusNotImplemented || response.StatusCode == http.StatusBadRequest:
		return fmt.Errorf("the server of %s refuses If-None-Match on a put: %w\n%s", c, response, hint)
	}
	return err
}
