// Package release controls which versions of a rule may run. Evidence shows that a version passes its cases.
// A registry, which is a hash-chained log, records who proposed, approved, published and retired each version.
//
// For evidence, start with [ReadCases] and [RunCases]. To change a registry, use a [Writer]. To run a rule,
// [Read] the registry and call [Choose]. [Audit] verifies afterwards that a registry allowed each run of a log.
package release
