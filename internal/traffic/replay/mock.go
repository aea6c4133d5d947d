package replay

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/traffic/answer"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/mock"
	"github.com/reprise/reprise/internal/traffic/option"
	"github.com/reprise/reprise/internal/traffic/pipe"
	"github.com/reprise/reprise/internal/traffic/proxy"
)

// MockOptions configure [ServeMock].
type MockOptions struct {
	Settings Settings
	// Names spells the options in messages.
	Names  option.Names
	Listen string
	// Service, if set, keeps only the answers of one recorded service or dependency.
	Service string
	CORS    mock.CORS
	// Ready is called once the mock accepts requests.
	Ready func(MockInfo)
	// Log is told of each request, one at a time. why is set if it had no answer.
	Log func(call answer.Name, status int, why string)
}

// MockInfo describes a mock that is serving.
type MockInfo struct {
	Addr    net.Addr
	Answers int
	// Statements counts the recording's calls to databases, which a mock does not answer.
	Statements int
	Checked    bool
	// Roots is a file of the certificates that a client must trust to be answered over HTTPS.
	Roots string
}

// ServeMock serves a recording's answers until ctx ends. It makes no connection.
func ServeMock(ctx context.Context, recordings catalog.Catalog, ref string, opts MockOptions) error {
	// This comes first, so that a bad address is reported before a long recording is read.
	l, err := pipe.Listen(opts.Names.Of(option.Listen), opts.Listen)
	if err != nil {
		return err
	}
	defer l.Close()
	rec, err := recordings.Open(ref)
	if err != nil {
		return err
	}
	defer rec.Close()
	redactor, err := catalog.NewRedactor(rec.Redaction)
	if err != nil {
		return err
	}
	answers, digest, err := loadMock(ctx, rec, redactor, opts)
	if err != nil {
		return err
	}
	info := MockInfo{Answers: answers.Len(), Statements: rec.Summary.Statements}
	if info.Checked, err = verifyRecording(ctx, recordings, rec, digest); err != nil {
		return err
	}
	if info.Answers == 0 && info.Statements > 0 {
		return fmt.Errorf("a mock answers only HTTP, and the recording %q has no complete HTTP operation%s\n"+
			"hint: reprise replay %[1]s -- COMMAND answers a service's statements", rec.Name, opts.forService())
	}
	if info.Answers == 0 && opts.Service != "" {
		return opts.Names.Errorf("the recording has no complete operation for %s %q; reprise inspect shows what it has",
			option.Service, opts.Service)
	}
	if info.Answers == 0 {
		return fmt.Errorf("the recording %q has no complete operation to answer with", rec.Name)
	}
	site, err := mock.NewSite(ctx, rec, opts.includes)
	if err != nil {
		return err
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
	server := answer.NewServer(answer.ServerOptions{
		Answerer: answers,
		Limits:   rec.Limits(),
		TLS:      func(host string) *tls.Config { return authority.ServerConfig(host) },
	})
	defer server.Close()
	info.Addr = l.Addr()
	opts.Ready(info)
	server.Serve(l, mock.Responder{Site: site, CORS: opts.CORS}, "")
	<-ctx.Done()
	return nil
}

func loadMock(
	ctx context.Context, rec *recording.Recording, redactor *redact.Redactor, opts MockOptions,
) (*answer.Mock, recording.Digest, error) {
	settings, err := opts.Settings.comparison()
	if err != nil {
		return nil, recording.Digest{}, err
	}
	return answer.NewMock(ctx, rec, answer.MockOptions{
		Settings: settings, Redactor: redactor, Include: opts.includes, Log: opts.Log,
	})
}

func (opts MockOptions) forService() string {
	if opts.Service == "" {
		return ""
	}
	return fmt.Sprintf(" for %s %q", opts.Names.Of(option.Service), opts.Service)
}

func (opts MockOptions) includes(op *recording.Operation) bool {
	if op.IsStatement() {
		return false // a mock speaks only HTTP
	}
	return opts.Service == "" ||
		namesOrigin(opts.Service, op.Destination) || namesOrigin(opts.Service, targetOf(op).Origin)
}
