package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/reprise/reprise/ledger/internal/wait"
)

const (
	// loginTimeout bounds one request for keys. Every call to S3 waits meanwhile, so it is far shorter than a lease.
	loginTimeout = 5 * time.Second
	// rereadEvery is how soon a change is noticed in keys that have no expiry, such as those in a file.
	rereadEvery = 10 * time.Second
)

// wallClock has no monotonic reading, which would stand still while the machine is suspended.
var wallClock = func() time.Time { return time.Now().Round(0) }

// keyCache is a [credentials.Provider] that gives keys or an error, and never lets a request go unsigned.
// It renews keys before they expire. The library serialises the calls to it.
type keyCache struct {
	source  *keySource
	keys    credentials.Value
	renewAt time.Time
}

func (c *keyCache) IsExpired() bool { return !wallClock().Before(c.renewAt) }

func (c *keyCache) Retrieve() (credentials.Value, error) {
	return c.RetrieveWithCredContext(&credentials.CredContext{})
}

func (c *keyCache) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	ctx := cmp.Or(cc.Context, context.Background())
	for try := 1; ; try++ {
		keys, err := c.fetch(ctx, *cc)
		now := wallClock()
		switch {
		case err == nil && keys.Expiration.IsZero():
			c.keys = keys
			c.renewAt = now.Add(rereadEvery)
		case err == nil:
			c.keys = keys
			c.renewAt = now.Add(keys.Expiration.Sub(now) * 4 / 5)
		case now.Before(c.keys.Expiration):
			// The old keys still work, so a short outage of their source stops nothing.
			c.renewAt = now.Add(min(c.keys.Expiration.Sub(now)/2, time.Minute))
		default:
			mayRetry := c.source.remote && try < min(attempts, 3)
			if mayRetry && wait.Sleep(ctx, time.Duration(try)*200*time.Millisecond) == nil {
				continue
			}
			return credentials.Value{}, c.wrapError(cmp.Or(ctx.Err(), err))
		}
		return c.keys, nil
	}
}

func (c *keyCache) fetch(ctx context.Context, cc credentials.CredContext) (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	cc.Context = ctx
	keys, err := c.source.provider.RetrieveWithCredContext(&cc)
	switch {
	case err != nil:
		return keys, err
	case keys.AccessKeyID == "" || keys.SecretAccessKey == "":
		return keys, errors.New("it gave no keys")
	case !keys.Expiration.IsZero() && keys.Expiration.Before(wallClock()):
		return keys, fmt.Errorf("its keys expired at %s, by this machine's clock", keys.Expiration.Format(time.RFC3339))
	}
	return keys, nil
}

// wrapError describes a failure to get keys. It keeps only a network error or a cancellation in the chain of
// wrapped errors: a missing token file must not match [io/fs.ErrNotExist], which means an absent object.
func (c *keyCache) wrapError(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // drop the URL, whose path is as secret as the keys
	}
	if _, network := errors.AsType[*net.OpError](err); !network && !errors.Is(err, context.Canceled) {
		err = errors.New(err.Error())
	}
	return fmt.Errorf("could not get keys for S3 from %s: %w", c.source.name, err)
}
