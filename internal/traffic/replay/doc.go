// Package replay checks a service against a recording of its traffic.
//
// Start with [Run], which returns a [Report]. It first makes a [Plan], which reads nothing but the recording and
// checks every gate before a process starts or a socket opens. Then each request that the plan allows goes through
// four steps, each in the file of its name:
//
//   - prepare makes the request to send, with new credentials and fresh values;
//   - send gets the response;
//   - compare gives the result, from the two responses and from what else may explain them (doubt.go);
//   - report adds the result to the report.
//
// Inbound requests are replayed only in HTTP/1. The service's own calls are answered by package answer, in any
// protocol. Package compare finds differences, package fresh tracks fresh values, package credential gives secrets
// their values, package baseline holds what a calibration learned, and package route names kinds of request.
package replay
