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

// CheckRemoval returns an error unless a [ledger.Removal] would remove attachments for good. The finding is the
// same whether or not the store is open for writing. To reach it, a store that is not puts and deletes one lease,
// if its keys allow that.
func (s *store) CheckRemoval(ctx context.Context) error {
	c := s.client
	if c.erasure == erasureOff {
		return fmt.Errorf("nothing can be erased from %s: its URL has erasure=off\n"+
			"hint: if the bucket does delete for good, leave that parameter out", c)
	}
	found, err := c.askSettings(ctx)
	if err != nil {
		return err
	}
	if err := c.refusal(found); err != nil || s.queue != nil {
		return err // a store that is open for writing has been probed
	}
	if err := c.probe(ctx); err != nil && !errors.Is(err, errPutDenied) {
		return err
	}
	return c.refusal(found)
}

// checkBucket refuses a bucket that cannot be written safely, and leaves nothing in it.
func (c *client) checkBucket(ctx context.Context) (settings, error) {
	found, err := c.askSettings(ctx)
	if err != nil {
		return found, err
	}
	// A bucket with versions gets no probe, which Object Lock might keep.
	if err := c.refusal(found); err != nil || c.seen.versioned.Load() {
		return found, err
	}
	if err := c.probe(ctx); err != nil {
		return found, err
	}
	return found, c.refusal(found)
}

func (c *client) askSettings(ctx context.Context) (found settings, err error) {
	ctx, cancel := within(ctx, 0)
	defer cancel()
	versioning, err := c.core.GetBucketVersioning(ctx, c.bucket)
	switch {
	case declined(err):
		found.unknown = err
	case err != nil:
		return found, c.failed("get the versioning of", "", err)
	case versioning.Enabled() || versioning.Suspended():
		found.versioning = strings.ToLower(versioning.Status)
	}
	// Object Lock needs versioning, so a bucket that will not answer this hides nothing by it.
	lock, mode, _, _, err := c.core.GetObjectLockConfig(ctx, c.bucket)
	switch {
	case declined(err):
		found.retention = c.seen.retained.Load()
		found.objectLock = found.retention
	case err != nil:
		return found, c.failed("get the Object Lock settings of", "", err)
	default:
		found.objectLock, found.retention = lock == "Enabled", mode != nil && mode.IsValid()
	}
	if found.versioning != "" || found.objectLock {
		c.seen.versioned.Store(true)
	}
	return found, nil
}

// declined reports whether the server will not do what was asked, as opposed to failing at it for now.
func declined(err error) bool {
	if _, other := errors.AsType[xml.UnmarshalError](err); other {
		return true // it took the request for another, such as a listing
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

// refusal says why erasure cannot be relied on, unless it can or the URL has given it up.
// What the user assumes never outweighs what the bucket shows.
func (c *client) refusal(found settings) error {
	const (
		giveUp = "to store here all the same and never erase, add erasure=off to the URL's parameters"
		move   = "use a bucket that has never had versioning (audit-copy moves a store); " + giveUp
	)
	var cause, hint string
	switch {
	case c.erasure == erasureOff:
		return nil
	case found.objectLock:
		cause, hint = "its bucket has Object Lock, which keeps deleted objects", move
	case found.versioning != "":
		cause, hint = "its bucket has versioning ("+found.versioning+"), which keeps deleted objects", move
	case c.seen.versioned.Load():
		cause, hint = "the server's answers show that its bucket has versioning, which keeps deleted objects", move
	case c.erasure == erasureAssumed:
		return nil
	case c.seen.google.Load():
		cause = "Google Cloud Storage has soft delete on by default, which keeps deleted objects and cannot be seen through S3"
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

// probe puts an object, tries to create it again, and deletes it. The answers also add to the [evidence].
// The object is named as a lease, so if this process is killed another clears it away.
func (c *client) probe(ctx context.Context) error {
	name := path.Join(leaseDir, string(asWriter)+"-"+strings.ToLower(rand.Text()))
	err := c.put(ctx, name, []byte(asWriter))
	if declined(err) {
		return fmt.Errorf("%w: %w", errPutDenied, err)
	}
	if err == nil {
		err = c.checkConditionalPut(ctx, name, []byte(asWriter))
	}
	// A put that failed may have arrived all the same, and an object that is left makes an erasure wait.
	cleaning, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	removeErr := c.remove(cleaning, name)
	if removeErr == nil && c.seen.versioned.Load() {
		_ = c.removeVersions(cleaning, []string{name}, allVersions) // the delete that showed versioning left a marker
	}
	if err == nil && declined(removeErr) {
		return fmt.Errorf("objects cannot be deleted from %s, which writing and erasing both need: %w\n"+
			"hint: allow s3:DeleteObject under the prefix, and lift any retention rule on it", c, removeErr)
	}
	return err
}

// checkConditionalPut tries to create an object that exists with these bytes.
// A server that allowed it would let two callers take one claim.
func (c *client) checkConditionalPut(ctx context.Context, name string, data []byte) error {
	const hint = "hint: use a server with conditional writes, or a directory; this store can still be read and copied"
	err := c.putNew(ctx, name, data)
	response, _ := errors.AsType[minio.ErrorResponse](err)
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err == nil:
		return fmt.Errorf("the server of %s ignores If-None-Match on a put, so a paused run could be resumed twice\n%s", c, hint)
	case response.StatusCode == http.StatusNotImplemented || response.StatusCode == http.StatusBadRequest:
		return fmt.Errorf("the server of %s refuses If-None-Match on a put: %w\n%s", c, response, hint)
	}
	return err
}
