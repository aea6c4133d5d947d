// Package compare finds the differences between a recorded value and a live one. It is the one comparison of a replay,
// for responses and for calls, and it knows no protocol.
//
// Start with [NewMatcher]. A [Matcher] walks two values together. Where they differ, it narrows the difference to the
// smallest thing that changed, such as one word of a text, and then asks whether there is evidence to excuse it:
//
//   - The recorded side has a placeholder, and the live side has that secret (secret.go).
//   - The two are a fresh value that is bound already, or that first appears here (judge.go).
//   - They are timestamps that lie equally far from their requests (time.go).
//   - A calibration saw that place vary, and the value keeps its shape (package baseline).
//   - One of the user's [Settings] covers it.
//
// Anything else is a difference, and so is a recorded fresh value that has not changed. A calibration runs the same
// walk, but turns what it cannot excuse into findings where it safely can (learn.go).
//
// The live value is compared as it was sent, secrets included. Nothing from it leaves a Matcher except through
// [Display]. Package httpcompare takes an HTTP response apart into values.
package compare
