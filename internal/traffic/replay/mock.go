package replay

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proto/http1"
	"github.com/reprise/reprise/internal/traffic/proxy"
)

// MockOptions configure [ServeMock].
type MockOptions struct {
	Settings config.Replay
	Listen   string
	// Service, if set, keeps only the answers of one recorded service or dependency.
	Service string
	// Ready is called once requests can come.
	Ready func(MockInfo)
	// Log is told of each request, one at a time. why is set if it had no answer.
	Log func(call answer.Name, status int, why string)
}

// MockInfo describes a mock that is serving.
type MockInfo struct {
	Addr    net.Addr
	Answers int
	Checked bool
	// Roots is a file of the certificates that a client must trust to be answered over HTTPS.
	Roots string
}

// ServeMock serves a recording's answers until ctx ends. It makes no connection.
func ServeMock(ctx context.Context, recordings catalog.Catalog, ref string, opts MockOptions) error {
	// First, so that a bad address does not wait for a long recording to be read.
	l, err := pipe.Listen("--listen", opts.Listen)
	if err != nil {
		return err
	}
	defer l.Close()
	rec, err := recordings.Open(ref)
	if err != nil {
		return err
	}
	defer rec.Close()
	mock, digest, err := loadMock(ctx, rec, opts)
	if err != nil {
		return err
	}
	info := MockInfo{Answers: mock.Len()}
	if info.Checked, err = check(ctx, recordings, rec, digest); err != nil {
		return err
	}
	if info.Answers == 0 && opts.Service != "" {
		return fmt.Errorf("the recording has no complete operation for --service %q; reprise inspect shows what it has", opts.Service)
	} else if info.Answers == 0 {
		return fmt.Errorf("the recording %q has no complete operation to answer with", rec.Name)
	}

	authority, err := proxy.NewAuthority()
	if err != nil {
		return outcome.Storage(err)
	}
	dir, err := proxy.NewDir()
	if err != nil {
		return outcome.Storage(err)
	}
	defer func() { _ = os.RemoveAll(dir) }() // it holds nothing secret
	trust, err := authority.Trust(dir, nil)
	if err != nil {
		return outcome.Storage(err)
	}
	info.Roots = proxy.Bundle(trust)
	server := answer.NewServer(mock, authority.ServerConfig, httpmsg.Limits(rec.Limits()))
	defer server.Close()
	info.Addr = l.Addr()
	opts.Ready(info)
	server.Serve(l, "")
	<-ctx.Done()
	return nil
}

func loadMock(ctx context.Context, rec *recording.Recording, opts MockOptions) (*answer.Mock, recording.Digest, error) {
	rules, err := compare.NewRules(opts.Settings)
	if err != nil {
		return nil, recording.Digest{}, err
	}
	redactor, err := catalog.NewRedactor(rec.Redaction)
	if err != nil {
		return nil, recording.Digest{}, err
	}
	mock := answer.NewMock(rec, compare.New(compare.Options{Rules: rules.OnAnyHost(), Redactor: redactor, Limits: httpmsg.Limits(rec.Limits())}))
	mock.Log = opts.Log
	digest, err := rec.Visit(ctx, func(op *recording.Operation, line recording.Line) error {
		if !http1.Is(op) {
			return nil
		}
		if opts.Service == "" || names(opts.Service, op.Destination) || names(opts.Service, http1.Of(op).Request.Origin()) {
			mock.Add(op, line.Offset)
		}
		return nil
	})
	mock.Seal()
	return mock, digest, err
}
