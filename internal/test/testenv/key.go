package testenv

import "os"

// keyVariable is secret.KeyVariable. The tests of what that package imports use this one, so it cannot be imported.
const keyVariable = "REPRISE_KEY"

// A test that records must not make a key in the real configuration directory. So every test binary that imports this
// package has a made-up key, and so has every command that it starts or that a script runs. A test of the key's file
// sets the variable to "".
func init() {
	if _, set := os.LookupEnv(keyVariable); set {
		return
	}
	if err := os.Setenv(keyVariable, "a made-up key for the tests"); err != nil {
		panic(err)
	}
}
