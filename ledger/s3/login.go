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

// login is a [credentials.Provider] that gives keys or an error, and never lets a request go unsigned.
// It renews keys before they expire. The library serialises the calls to it.
type login struct {
	source  *keySource
	keys    credentials.Value
	renewAt time.Time
}

func (l *login) IsExpired() bool { return !wallClock().Before(l.renewAt) }

func (l *login) Retrieve() (credentials.Value, error) {
	return l.RetrieveWithCredContext(&credentials.CredContext{})
}

func (l *login) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	ctx := cmp.Or(cc.Context, context.Background())
	for try := 1; ; try++ {
		keys, err := l.fetch(ctx, *cc)
		now := wallClock()
		switch {
		case err == nil && keys.Expiration.IsZero():
			l.keys, l.renewAt = keys, now.Add(rereadEvery)
		case err == nil:
			l.keys, l.renewAt = keys, now.Add(keys.Expiration.Sub(now)*4/5)
		case now.Before(l.keys.Expiration):
			// The old keys still work, so a short outage of their source stops nothing.
			l.renewAt = now.Add(min(l.keys.Expiration.Sub(now)/2, time.Minute))
		case l.source.remote && try < min(attempts, 3) && wait.Sleep(ctx, time.Duration(try)*200*time.Millisecond) == nil:
			continue
		default:
			return credentials.Value{}, l.failed(cmp.Or(ctx.Err(), err))
		}
		return l.keys, nil
	}
}

func (l *login) fetch(ctx context.Context, cc credentials.CredContext) (credentials.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	cc.Context = ctx
	keys, err := l.source.provider.RetrieveWithCredContext(&cc)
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

// failed wraps only a failure of the network or a cancellation. A token file that
// is missing must not match [io/fs.ErrNotExist], which stands for an absent object.
func (l *login) failed(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // the path of a container's URL is as good as its keys
	}
	if _, network := errors.AsType[*net.OpError](err); !network && !errors.Is(err, context.Canceled) {
		err = errors.New(err.Error())
	}
	return fmt.Errorf("could not get keys for S3 from %s: %w", l.source.name, err)
}
