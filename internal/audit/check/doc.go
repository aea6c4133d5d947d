// Package check checks a whole log.
//
// [Verify] checks the chain, the anchors, the marks and the attachments in one pass, and runs nothing.
// [Replay] runs each archived rule again and compares the result with its record.
package check
