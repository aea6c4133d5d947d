// Package replay checks a service against a recording of its traffic: it plans, sends and verifies.
//
// Start with [Run], which returns a [Report]. Its first step is [NewPlan], which reads nothing but the
// recording and settles every gate and denial before a process starts or a socket opens.
//
// Package compare decides whether two messages are the same, package answer stands in for the
// service's dependencies, and package route names kinds of request.
package replay
