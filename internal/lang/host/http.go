package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/httpmsg"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/value"
)

const maxRedirects = 10

func (h *Host) checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) >= maxRedirects {
		return errors.New("it redirects more than 10 times")
	}
	// Only a 303 means that the write was done. After a 301 or 302, the client's GET would be mistaken for the write.
	if was := via[len(via)-1].Method; req.Method != was && req.Response.StatusCode != http.StatusSeeOther {
		return fmt.Errorf("the server answered %d, which would turn the %s into a %s of %s",
			req.Response.StatusCode, was, req.Method, req.URL.Path)
	}
	if err := h.permits.checkURL(req.URL); err != nil {
		return redirectDenied{err}
	}
	return nil
}

type redirectDenied struct{ error }

const redirectSuffix = ", and the server redirected there"

func (h *Host) request(ctx context.Context, args value.Value) (value.Value, error) {
	wanted, err := httpmsg.RequestFrom(args)
	if err != nil {
		return value.Value{}, err
	}
	for _, field := range wanted.Header {
		if redact.IsSecretName(field.Name) ||
			slices.ContainsFunc(h.credentials, func(c boundCredential) bool { return field.Is(c.Header) }) {
			return value.Value{}, failure("A rule cannot set the credential header %q: bind it in reprise.toml", field.Name)
		}
	}
	response, err := h.exchange(ctx, h.client, &wanted)
	if denial, ok := errors.AsType[redirectDenied](err); ok {
		return value.Value{}, failure("%v"+redirectSuffix, denial.error)
	} else if err != nil {
		return value.Value{}, failure("%s %s failed: %v", wanted.Method, wanted.URL, err)
	}
	// Scrub the body before it is encoded as JSON, which could disguise a secret. A header's name can hold one too.
	if h.secrets != nil {
		response.Body.Data = h.secrets.RemoveGiven(response.Body.Data)
		for i, field := range response.Header {
			if h.scrub(strings.ToLower(field.Name)) != strings.ToLower(field.Name) {
				response.Header[i].Name = "Redacted"
			}
			response.Header[i].Value = h.scrub(field.Value)
		}
	}
	return value.ParseString(value.AsString(response.AppendJSON(nil)))
}

// connectionError is a failure to get a whole response.
type connectionError struct{ error }

func (e connectionError) Unwrap() error { return e.error }

// exchange sends a request and returns the response with its body decoded, and without cookies.
func (h *Host) exchange(ctx context.Context, client *http.Client, wanted *httpmsg.Request) (*httpmsg.Response, error) {
	ctx, cancel := h.withTimeout(ctx)
	defer cancel()
	underlying := func(err error) error {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	req, err := http.NewRequestWithContext(ctx, wanted.Method, wanted.URL, bytes.NewReader(wanted.Body.Data))
	if err != nil {
		return nil, underlying(err)
	}
	req.Header = wanted.Header.HTTP()
	resp, err := client.Do(req)
	if err != nil {
		return nil, connectionError{underlying(err)}
	}
	defer resp.Body.Close()
	if resp.ContentLength > h.ResponseBytes {
		return nil, h.tooLarge("the response")
	}
	response := &httpmsg.Response{
		Status:  resp.StatusCode,
		Message: httpmsg.Message{Header: httpmsg.HeaderFrom(resp.Header)},
	}
	if response.Body.Data, err = io.ReadAll(io.LimitReader(resp.Body, h.ResponseBytes+1)); err != nil {
		return nil, connectionError{underlying(err)}
	}
	body, err := response.Decoded(httpmsg.Limits{MaxBody: h.ResponseBytes})
	if int64(len(response.Body.Data)) > h.ResponseBytes || errors.Is(err, httpmsg.ErrBodyTooLarge) {
		return nil, h.tooLarge("the response")
	} else if err != nil {
		return nil, err
	}
	response.Body.Data = body
	if response.Header.Has("Content-Encoding") {
		response.Header = response.Header.Without("Content-Encoding", "Content-Length")
	}
	response.Header = response.Header.Without("Set-Cookie", "Set-Cookie2")
	return response, nil
}
