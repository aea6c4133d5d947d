// Package compat holds the tests of the two promises in docs/compatibility.md, and no code.
// testdata/v1 is what the first release stored, and testdata/listing.txt is what programs may rely on.
package compat
