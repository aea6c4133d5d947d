package http1

import (
	"slices"
	"strings"
)

// varyingHeaders differ between two runs of one build, or between two versions of an HTTP library, without changing
// what a call asks for. They are not part of its identity unless a setting names them.
var varyingHeaders = []string{
	// The connection and the encoding.
	"host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "via",
	"content-length", "content-encoding", "accept-encoding", "http2-settings", "forwarded", "x-real-ip",
	// The time, and what is computed from the body or the time.
	"date", "x-amz-date", "x-ms-date", "x-goog-date", "content-md5", "digest", "content-digest", "repr-digest",
	"x-amz-content-sha256", "x-amz-decoded-content-length", "x-amz-crc32", "x-goog-hash", "signature", "signature-input",
	// Tracing and deadlines.
	"traceparent", "tracestate", "baggage", "b3", "uber-trace-id", "sentry-trace", "newrelic", "grpc-timeout",
	"grpc-trace-bin", "x-cloud-trace-context", "x-ot-span-context", "sw8", "request-context", "amz-sdk-request",
	// The library's name, its version and its own statistics.
	"x-goog-api-client", "x-client-version", "x-elastic-client-meta",
}

var (
	varyingPrefixes = []string{
		"proxy-", "x-forwarded-", "sec-fetch-", "x-b3-", "x-datadog-", "x-envoy-", "x-newrelic-", "x-instana-",
		"elastic-apm-", "ot-tracer-", "x-stainless-", "x-stripe-client-", "x-amz-checksum-",
	}
	varyingSuffixes = []string{
		"user-agent", "request-id", "correlation-id", "trace-id", "span-id", "invocation-id", "-telemetry",
	}
)

// idempotencyHeaders keep a retry from taking effect twice, although they are named like a header for tracing.
var idempotencyHeaders = []string{"paypal-request-id", "repeatability-request-id"}

// knownToVary takes a header's name in lower case.
func knownToVary(name string) bool {
	if slices.Contains(idempotencyHeaders, name) {
		return false
	}
	return slices.Contains(varyingHeaders, name) ||
		slices.ContainsFunc(varyingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(varyingSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}
