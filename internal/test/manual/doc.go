// Package manual checks the README and the pages under docs against the real command and its source. Their commands
// must run, their links must resolve, and their tables of exit codes, variables and messages must match the code.
// The package has only tests. Start at TestThePagesCommandsRun.
package manual
