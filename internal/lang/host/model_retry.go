package host

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/reprise/reprise/internal/httpmsg"
)

// These are the defaults of OpenAI's and Anthropic's SDKs.
const (
	modelRetries = 2
	firstBackoff = 500 * time.Millisecond
)

// modelClient follows no redirect, which would take the key along.
var modelClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// exchangeWithRetries sends a request to a model, and retries after a transient failure. All the attempts share one
// effect_timeout. If none succeeds it returns the provider's latest response, if there was one, since that is more
// informative than a later timeout.
func (h *Host) exchangeWithRetries(ctx context.Context, request *httpmsg.Request) (*httpmsg.Response, error) {
	ctx, cancel := h.withTimeout(ctx)
	defer cancel()
	var latest *httpmsg.Response
	for retries := 0; ; retries++ {
		response, err := h.exchange(ctx, modelClient, request)
		_, broken := errors.AsType[connectionError](err)
		switch {
		case broken:
		case err == nil && isRetryable(response):
			latest = response
		default:
			return response, err
		}
		if retries < modelRetries && sleep(ctx, retryDelay(response, retries, time.Now())) {
			continue
		}
		if latest != nil {
			return latest, nil
		}
		return nil, err
	}
}

func isRetryable(response *httpmsg.Response) bool {
	status := response.Status
	switch advice := response.Header.Get("X-Should-Retry"); {
	case status < http.StatusBadRequest || advice == "false":
		return false
	case advice == "true":
		return true
	}
	return status == http.StatusRequestTimeout || status == http.StatusConflict ||
		status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// retryDelay returns the wait that the response, which may be nil, asks for. If it asks for none, the wait doubles
// with each retry, with up to a quarter taken off as jitter.
func retryDelay(response *httpmsg.Response, retries int, now time.Time) time.Duration {
	if response != nil {
		if wait, ok := parseWait(response.Header.Get("Retry-After-Ms"), time.Millisecond); ok {
			return wait
		}
		after := response.Header.Get("Retry-After")
		if wait, ok := parseWait(after, time.Second); ok {
			return wait
		}
		if at, err := http.ParseTime(after); err == nil && at.After(now) {
			return at.Sub(now)
		}
	}
	backoff := firstBackoff << retries
	return backoff - rand.N(backoff/4)
}

func parseWait(text string, unit time.Duration) (time.Duration, bool) {
	const longest = 1 << 62
	n, err := strconv.ParseFloat(text, 64)
	if err == nil && n >= 0 {
		return time.Duration(min(n*float64(unit), longest)), true
	}
	return 0, false
}

// sleep waits and reports whether ctx is still live. It does not start a wait that would outlast ctx.
func sleep(ctx context.Context, wait time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= wait {
		return false
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
