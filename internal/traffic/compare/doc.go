// Package compare finds the differences between a recorded value and a live one. It knows no protocol, and it changes
// neither value: the caller has already redacted them and substituted fresh values.
//
// Start with [NewSettings], which reads the user's comparison settings, such as ignore paths. Those that apply to one
// request are a [Scope], and [Scope.Apply] removes from a value what they allow to differ. A [Comparison] then lists
// the differences that remain, and can propose the settings that would hide them. [Calls] does that for two calls to
// a dependency.
//
// Package httpcompare takes an HTTP response apart into such values.
package compare
