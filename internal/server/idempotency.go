package server

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
)

const keyHeader = "Idempotency-Key"

// The IETF draft has a key in quotes, as a string of RFC 8941. Most clients send it bare, and both mean the same key.
var (
	quotedKey = regexp.MustCompile(`^"((?:[ !#-\[\]-~]|\\["\\])+)"(?:;.*)?$`)
	bareKey   = regexp.MustCompile(`^[!#-+\--~]+$`) // with no comma, which joins a header that was sent twice
	unescaper = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

// readKey returns "" for a request that has no key. No problem quotes one.
func readKey(c *call) (string, *problem) {
	const longest = 255
	values := c.Header[keyHeader]
	if values == nil {
		return "", nil
	}
	var key string
	if match := quotedKey.FindStringSubmatch(values[0]); match != nil {
		key = unescaper.Replace(match[1])
	} else if bareKey.MatchString(values[0]) {
		key = values[0]
	}
	if len(values) > 1 || key == "" || len(key) > longest {
		return "", badInput.with(`%s takes one key of 1 to %d ASCII characters, such as a UUID in quotes`, keyHeader, longest)
	}
	return key, nil
}

// once is the one way in which a request runs. Its run, if it has to be made, returns a problem as its
// error. req.Key is empty for a request that has none.
func (s *Server) once(c *call, req reprise.KeyedRequest, run func(*reprise.Key) (*reprise.Result, error)) *problem {
	if p := s.admit(); p != nil {
		return p
	}
	result, err := func() (*reprise.Result, error) {
		defer s.inFlight.give(1)
		// A key's fingerprint takes copies of the body, and a run decodes it.
		if err := c.reserve(2 * int64(len(req.Body))); err != nil {
			return nil, unavailable.with("the server is shutting down")
		}
		if req.Key == "" {
			return run(nil)
		}
		req.Reserve = c.reserve
		return s.runKeyed(req, run)
	}()
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	} else if err != nil {
		return s.noResult(err)
	}
	s.report(c, result)
	return nil
}

// runKeyed tells what went wrong with the key from what went wrong with the run.
func (s *Server) runKeyed(req reprise.KeyedRequest, run func(*reprise.Key) (*reprise.Result, error)) (*reprise.Result, error) {
	var runErr error
	result, err := s.keys.Once(s.runs, req, func(key *reprise.Key) (result *reprise.Result, _ error) {
		result, runErr = run(key)
		return result, runErr
	})
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, reprise.ErrKeyReused):
		return nil, keyReused.with("%v; send a new key with a new request", err)
	case errors.Is(err, reprise.ErrKeyInUse):
		return nil, keyInUse.with("%v", err)
	case errors.Is(err, reprise.ErrErased): // its journal or, if it never got a record, its marker
		return nil, answerGone.with("%v", err)
	case errors.Is(err, runErr):
		return nil, err
	case errors.Is(err, ledger.ErrMissing), errors.Is(err, reprise.ErrNoJournal):
		return nil, answerGone.with("%v", err)
	}
	return nil, s.unread(err)
}

// expireKeys runs until ctx ends.
func (s *Server) expireKeys(ctx context.Context) {
	for {
		if err := s.keys.Expire(ctx); err != nil && ctx.Err() == nil {
			s.Logger.Error("the answers of expired keys were not removed", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Hour):
		}
	}
}
