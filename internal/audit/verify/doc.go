// Package verify reads a whole log and establishes the facts about it.
//
// [Log] verifies the chain, the anchors, the marks and the attachments in one pass, and runs nothing.
// [Replay] runs each archived rule again and compares the result with its record.
//
// Package check adds seals and the registry, and words the result. It is a separate package so that
// programs that import the root do not link the code for signatures and releases.
package verify
