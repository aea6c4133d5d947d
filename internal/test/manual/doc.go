// Package manual holds the README and the pages under docs against the real command: their
// commands run, the flags that they name exist, and their links lead somewhere. It is all tests.
package manual
