package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/doctor"
)

// Doctor writes the result of each check of this machine, and which modes are ready.
func Doctor(w io.Writer, r doctor.Report) {
	const continuation = "\n                        " // aligns with the third column
	for _, c := range r.Checks {
		result := green("ok     ")
		detail := c.Detail
		if !c.OK {
			result = red("lacking")
			detail += "\nremedy: " + c.Remedy
		}
		fmt.Fprintf(w, "%s %-15s %s\n", result, c.Name, strings.ReplaceAll(text.EscapeLines(detail), "\n", continuation))
	}
	fmt.Fprintln(w)
	for _, m := range r.Modes {
		if m.Ready {
			fmt.Fprintf(w, "%s %-9s %s\n", green("ready    "), m.Name, m.Use)
		} else {
			fmt.Fprintf(w, "%s %-9s %s (lacks: %s)\n", yellow("not ready"), m.Name, m.Use, strings.Join(m.Lacks, ", "))
		}
	}
}
