// Package s3 keeps attachments, packed, in Amazon S3 or a store that acts like
// it. Start with [Open].
//
// The objects have the names and bytes of the files of [ledger.OpenDir], so a
// download of the prefix can be opened as a directory.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/ledger/internal/group"
	"github.com/reprise/reprise/ledger/internal/pack"
)

// Open opens the store at a URL such as s3://bucket/prefix. The bucket must
// exist. Of opts it uses Write and MustExist. If the store is needed and absent,
// the error matches [fs.ErrNotExist].
//
// The keys come from the first of these that is configured: AWS_ACCESS_KEY_ID,
// AWS_WEB_IDENTITY_TOKEN_FILE, a profile in the shared files, a container's role.
// No instance metadata service is asked. With none, or if that one fails, so does
// Open, unless the URL has anonymous=true. Its parameters endpoint and region
// stand in for AWS_ENDPOINT_URL and AWS_REGION.
//
// A bucket that keeps deleted objects, or cannot show that it does not, is not
// opened for writing. With erasure=off it is, and BeginRemoval fails. With
// erasure=assume the caller asserts that a bucket which cannot be asked deletes permanently. The store
// has a method CheckRemoval(context.Context) error, which tells whether a removal
// would work, also when it is open only for reading.
//
// To be written, the server must list and read what was written at once, and
// honour If-None-Match on a put. An attachment is as durable as a put that the
// server has acknowledged.
func Open(ctx context.Context, location string, opts ledger.Options) (ledger.Store, error) {
	c, err := newClient(ctx, location)
	if err != nil {
		return nil, err
	}
	s := &store{client: c, source: &source{client: c}, leases: newLeasePool(c)}
	s.catalog = pack.NewCatalog(s.source, tuning)
	if err := s.prepare(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// tuning suits a source whose every read is a round trip.
var tuning = pack.Tuning{MinWindow: 128 << 10, MaxWindow: 256 << 10, Width: 16}

type store struct {
	client  *client
	source  *source
	catalog *pack.Catalog
	leases  *leasePool
	queue   *group.Queue[*ledger.Batch] // nil unless it may be written
	merger  merger
	puts    putGate
}

func (s *store) prepare(ctx context.Context, opts ledger.Options) error {
	text, err := s.client.get(ctx, pack.FormatFile)
	var current bool
	if err == nil {
		current, err = pack.CheckFormat(s.String(), text)
	} else if errors.Is(err, fs.ErrNotExist) {
		if !opts.Write || opts.MustExist {
			return fmt.Errorf("there is no store of attachments at %s: %w", s, err)
		}
		err = nil
	}
	if err != nil || !opts.Write {
		return err
	}
	found, err := s.client.checkBucket(ctx)
	if err != nil {
		return err
	}
	s.client.noRemover = s.client.seen.versioned.Load()
	s.client.retention = found.retention
	if !current {
		if err := s.client.put(ctx, pack.FormatFile, []byte(pack.FormatText)); err != nil {
			return err
		}
	}
	if s.client.noRemover {
		// checkBucket does not probe a bucket with versions. This check is safe there, since it adds no version.
		if err := s.client.checkConditionalPut(ctx, pack.FormatFile, []byte(pack.FormatText)); err != nil {
			return err
		}
	}
	// Taking a lease proves that objects can be put and listed, and the first writer will share it.
	h, err := s.leases.join(ctx)
	if err != nil {
		return err
	}
	s.leases.leave(h)
	s.queue = group.New(s.commit)
	return nil
}

func (s *store) String() string { return s.client.String() }

func (s *store) Close() error {
	var err error
	if s.queue != nil {
		s.queue.Close()
		err = s.finishMerging()
	}
	s.leases.close()
	s.client.transport.CloseIdleConnections()
	return err
}

func (s *store) writable() error {
	if s.queue == nil {
		return fmt.Errorf("%s: %w", s, ledger.ErrReadOnly)
	}
	return nil
}

type reader struct{ packs *pack.Reader }

func (r reader) Get(ctx context.Context, hash ledger.Digest) ([]byte, error) {
	return r.packs.Get(ctx, hash)
}

func (s *store) NewReader() ledger.Reader { return reader{s.catalog.NewReader()} }

func (s *store) NewSnapshotReader() ledger.Reader { return reader{s.catalog.NewSnapshotReader()} }

func (s *store) Get(ctx context.Context, hash ledger.Digest) ([]byte, error) {
	data, err := s.NewReader().Get(ctx, hash)
	return slices.Clone(data), err // a copy, so that the reader's window can be freed
}

func (s *store) Walk(ctx context.Context, visit func(ledger.Digest, []byte) error) error {
	return s.catalog.Walk(ctx, func(hash pack.Hash, data []byte) error { return visit(hash, data) })
}
