package cli

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

// recordingJSON is a recording as list and inspect name it.
type recordingJSON struct {
	Name        string           `json:"name"`
	ID          string           `json:"id"`
	Created     time.Time        `json:"created,omitzero"`
	Source      recording.Source `json:"source"`
	Status      string           `json:"status"`
	Interrupted bool             `json:"interrupted"`
	Lost        int              `json:"lost"`
	Bypassed    []string         `json:"bypassed,omitempty"`
}

func describeRecording(e catalog.Entry) recordingJSON {
	r := recordingJSON{e.Name, e.ID, e.Created, e.Source, "finished", e.Interrupted && !e.Running, e.Summary.Lost, e.Summary.Bypassed}
	switch {
	case e.Err != nil:
		r.Status = "unreadable"
	case e.Running:
		r.Status = "recording"
	case e.Interrupted:
		r.Status = "interrupted"
	}
	return r
}

func (r recordingJSON) statusText() string {
	if r.Lost > 0 {
		return fmt.Sprintf("%s, %d lost", r.Status, r.Lost)
	}
	return r.Status
}

func newListCommand(a *app) *cobra.Command {
	var (
		dataDir string
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List recordings, oldest first",
		Example: "  reprise list",
		Args:    arguments(),
	}
	addDataDirFlag(cmd.Flags(), &dataDir)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.RunE = func(*cobra.Command, []string) error {
		recordings := catalog.New(dataDir, flagNames)
		bar := a.progress("counting", 0)
		entries, err := recordings.Describe()
		bar.stop()
		if err != nil {
			return err
		}
		for _, e := range entries {
			if e.Err != nil {
				a.notef("warning: %v", e.Err)
			}
		}
		if asJSON {
			return a.printRecordingsJSON(entries)
		}
		if len(entries) == 0 {
			a.notef("%s has no recordings; make one with reprise record or reprise import", recordings.Dir)
			return nil
		}
		w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "NAME\tID\tCREATED\tSOURCE\tIN\tOUT\tSIZE\tSTATUS")
		for _, e := range entries {
			created := ""
			if !e.Created.IsZero() {
				created = e.Created.Local().Format(time.DateTime)
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d\t%d\t%s\t%s\n", text.Escape(e.Name), text.Escape(e.ID), created, text.Escape(string(e.Source)),
				e.Summary.Inbound, e.Summary.Outbound, humanize.Bytes(uint64(e.Size)), describeRecording(e).statusText())
		}
		return w.Flush()
	}
	return cmd
}

func (a *app) printRecordingsJSON(entries []catalog.Entry) error {
	type row struct {
		recordingJSON
		Operations int   `json:"operations"`
		Inbound    int   `json:"inbound"`
		Outbound   int   `json:"outbound"`
		Bytes      int64 `json:"bytes"`
	}
	var report struct {
		Recordings []row `json:"recordings"`
	}
	for _, e := range entries {
		report.Recordings = append(report.Recordings, row{describeRecording(e), e.Summary.Operations(), e.Summary.Inbound, e.Summary.Outbound, e.Size})
	}
	return a.printJSON(report)
}
