package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/catalog"
	"github.com/reprise/reprise/internal/traffic/inspect"
	"github.com/reprise/reprise/internal/traffic/replay"
)

func newInspectCommand(a *app) *cobra.Command {
	var (
		dataDir      string
		asJSON, each bool
	)
	cmd := &cobra.Command{
		Use:   "inspect RECORDING",
		Short: "Show a recording's endpoints, states and effects, and what would be replayed",
		Long: `A recording is named by its name, its id or "latest". No body, query or header
value is shown.`,
		Example: `  reprise inspect checkout
  reprise inspect latest --operations`,
		Args: arguments("the recording to inspect"),
	}
	addDataDirFlag(cmd.Flags(), &dataDir)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object, with every operation")
	cmd.Flags().BoolVar(&each, "operations", false, "list every operation too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		recordings := catalog.New(dataDir, flagNames)
		r, err := recordings.Open(args[0])
		if err != nil {
			return err
		}
		defer r.Close()
		classifier, err := replay.NewClassifier(replaySettingsOf(cfg.Replay), flagNames)
		if err != nil {
			return err
		}
		opts := inspect.Options{Catalog: recordings, Classifier: classifier, Names: flagNames}
		out := bufio.NewWriter(a.stdout)
		var view inspectView = &inspectText{out, each}
		if asJSON {
			view = inspectJSON{a.startReport("operations")}
		}
		bar := a.progress("reading", 0)
		report, err := inspect.Survey(cmd.Context(), r, opts, func(op inspect.Operation) error {
			if asJSON || each {
				bar.stop()
			}
			return view.operation(op)
		})
		bar.stop()
		if err != nil {
			_ = out.Flush() // err is what gets reported
			return err
		}
		about := describeRecording(catalog.EntryOf(r))
		if err := cmp.Or(view.end(about, report), out.Flush()); err != nil {
			return outcome.Exit(outcome.ExitStorage, err)
		}
		return nil
	}
	return cmd
}

// inspectView prints operations as they are read, since there may be millions.
type inspectView interface {
	operation(inspect.Operation) error
	end(recordingJSON, *inspect.Report) error
}

type inspectJSON struct{ out *jsonReport }

func (j inspectJSON) operation(op inspect.Operation) error { return j.out.add(op) }

func (j inspectJSON) end(about recordingJSON, report *inspect.Report) error {
	return j.out.summarize(struct {
		recordingJSON
		*inspect.Report
	}{about, report})
}

type inspectText struct {
	out  io.Writer
	each bool
}

func (t *inspectText) operation(op inspect.Operation) error {
	if !t.each {
		return nil
	}
	status, host := "---", ""
	if op.Status != nil {
		status = fmt.Sprint(*op.Status)
	}
	if op.Direction == recording.Out {
		host = op.Destination
	}
	_, err := fmt.Fprintf(t.out, "%5d  %-3s  %s  %s  %s, %s; %s\n", op.Seq, op.Direction, status,
		text.Escape(op.Method+" "+host+op.Path), op.State, op.Class, text.Escape(op.Replay))
	return err
}

func (t *inspectText) end(about recordingJSON, r *inspect.Report) error {
	if t.each {
		fmt.Fprintln(t.out)
	}
	audit := "checked against the audit log"
	if !r.Checked {
		audit = doubt("unchecked: the audit log has no record of it")
	}
	fmt.Fprintf(t.out, "%s (%s), made %s from %s; %s; %s\n", heading(text.Escape(about.Name)), text.Escape(about.ID),
		about.Created.Local().Format(time.DateTime), text.Escape(string(about.Source)), about.statusText(), audit)
	fmt.Fprintf(t.out, "%d inbound and %d outbound operations: %s\n", r.Inbound, r.Outbound, cmp.Or(stateCounts(r.States), "none"))

	w := tabwriter.NewWriter(t.out, 0, 0, 2, ' ', 0)
	for i, e := range r.Endpoints {
		if i == 0 || e.Direction != r.Endpoints[i-1].Direction || e.Destination != r.Endpoints[i-1].Destination {
			fmt.Fprintf(w, "\n%s\n  ENDPOINT\tCOUNT\tSTATUS\tSTATE\tEFFECT\tIN A REPLAY\n", heading(string(e.Direction)+"bound, to "+text.Escape(cmp.Or(e.Destination, "no server"))))
		}
		fmt.Fprintf(w, "  %s\t%d\t%s\t%s\t%s\t%s\n", text.Escape(cmp.Or(strings.TrimSpace(e.Method+" "+e.Route), "(no request)")), e.Count,
			cmp.Or(strings.Trim(fmt.Sprint(e.Statuses), "[]"), "-"), e.State, e.Class, text.Escape(e.Replay))
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if r.Unlisted > 0 {
		fmt.Fprintf(t.out, "  and %s of other endpoints; see --operations\n", text.Count(r.Unlisted, "operation"))
	}

	fmt.Fprintf(t.out, "\nwould be replayed: %s, and %s with --allow-write; %d would not\n", text.Count(r.Reads, "read"), text.Count(r.Writes, "write"), r.Inbound-r.Reads-r.Writes)
	var labels []string
	for _, label := range slices.Sorted(maps.Keys(r.Credentials)) {
		labels = append(labels, fmt.Sprintf("%s (%s)", label, text.Count(r.Credentials[label], "request")))
	}
	if labels != nil {
		fmt.Fprintf(t.out, "credentials, for --auth-env LABEL=NAME: %s\n", text.Escape(strings.Join(labels, ", ")))
	}
	if about.Bypassed != nil {
		fmt.Fprintf(t.out, "not recorded: the service's connections to %s\n", text.Escape(strings.Join(about.Bypassed, ", ")))
	}
	return nil
}
