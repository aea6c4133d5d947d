// Package compat has no code, only the tests of the two promises in docs/compatibility.md. testdata/listing.txt is
// what the docs have promised to programs, and testdata/v1 is what the first release stored.
package compat
