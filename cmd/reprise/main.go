// Command reprise records what produced a result, reproduces it, and shows
// whether a new version would give the same.
package main

import (
	"os"

	"github.com/reprise/reprise/internal/cli"
)

func main() { os.Exit(cli.Main()) }
