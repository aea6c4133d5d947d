package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/audit/check"
	"github.com/reprise/reprise/internal/audit/runs"
	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/ledger"
)

// arguments accepts exactly the described arguments, and names the first that is missing.
func arguments(descriptions ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(descriptions):
			return usagef("%s is missing", descriptions[len(args)])
		case len(args) > len(descriptions):
			return usagef("unexpected argument %q", args[len(descriptions)])
		}
		return nil
	}
}

// refuseEmptyFlags refuses a flag with an empty value, which usually comes from an unset shell variable.
// Treating it as absent would turn a check off, or leave a run unrecorded.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && strings.TrimSpace(flag.Value.String()) == "" {
			err = usagef("--%s is empty", flag.Name)
		}
	})
	return err
}

// addStoreFlag declares --journal for a command that reads a store. Its value goes to [openStoreOf].
func addStoreFlag(flags *pflag.FlagSet, location *string) {
	flags.StringVar(location, "journal", "", "the log's store: "+storeForms+" (default LOG.attachments)")
}

// addDataDirFlag declares --data-dir. Its value goes to catalog.New.
func addDataDirFlag(flags *pflag.FlagSet, dir *string) {
	flags.StringVar(dir, "data-dir", "", "keep recordings in this `directory` (default $REPRISE_DATA_DIR, or .reprise)")
}

// addLabelFlag declares --label for a command that writes a record. Its values go to [parsePairs].
func addLabelFlag(flags *pflag.FlagSet, labels *[]string) {
	flags.StringArrayVar(labels, "label", nil,
		"put `key=value`, such as an order's number, in the record (repeatable); labels can never be erased")
}

// parsePairs reads the values of a repeated key=value flag.
func parsePairs(flag string, pairs []string) (map[string]string, error) {
	byKey := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		_, repeated := byKey[key]
		if !ok || key == "" || repeated {
			return nil, usagef("--%s takes key=value, once for each key, not %q", flag, pair)
		}
		byKey[key] = value
	}
	return byKey, nil
}

// parseAnchors reads the values of --anchor.
func parseAnchors(hashes []string) ([]ledger.Digest, error) {
	var anchors []ledger.Digest
	for _, hash := range hashes {
		anchor, err := ledger.ParseDigest(strings.TrimSpace(hash))
		if err != nil {
			return nil, usagef("--anchor: %v", err)
		}
		anchors = append(anchors, anchor)
	}
	return anchors, nil
}

// A lineFlag is a record's line in its log. Unlike pflag's integers, it reads 010 as ten.
type lineFlag int64

func (l *lineFlag) Set(s string) error {
	n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 64)
	if err != nil || n < 1 {
		return errors.New("it takes a record's number, which counts from 1")
	}
	*l = lineFlag(n)
	return nil
}

func (l *lineFlag) String() string { return strconv.FormatInt(int64(*l), 10) }
func (*lineFlag) Type() string     { return "int" }

// addLinesFlag declares --lines. Its value goes to [parseLines].
func addLinesFlag(flags *pflag.FlagSet, lines *string) {
	flags.StringVar(lines, "lines", "", "only the records from line A to line B, as `A-B`; either end may be left out")
}

// parseLines reads a range of lines. The empty string is the whole log.
func parseLines(s string) (ledger.ScanOptions, error) {
	if s == "" {
		return ledger.ScanOptions{}, nil
	}
	first, last, isRange := strings.Cut(s, "-")
	var from, to lineFlag
	validFrom := first == "" || from.Set(first) == nil
	validTo := last == "" || to.Set(last) == nil && to >= from
	if !isRange || s == "-" || !validFrom || !validTo {
		return ledger.ScanOptions{}, usagef("--lines takes a range such as 1-5000, counting from 1, not %q", s)
	}
	return ledger.ScanOptions{From: int64(from), To: int64(to)}, nil
}

// saltFlag is --salted. It is on by default, and applies to runs that have a journal to keep the salt in.
type saltFlag struct {
	on   bool
	flag *pflag.Flag
}

func (f *saltFlag) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.on, "salted", true,
		"with --journal, salt the input and output hashes, so that erased values cannot be guessed from them")
	f.flag = flags.Lookup("salted")
}

// apply sets the option. It refuses an explicit --salted if there is no store.
func (f *saltFlag) apply(opts *reprise.Options, storeLocation string) error {
	if f.on && f.flag.Changed && storeLocation == "" {
		return usagef("--salted needs --journal to keep the salt in")
	}
	opts.Unsalted = !f.on
	return nil
}

// sealFlags name the seals to verify a log against, and the keys to trust.
type sealFlags struct{ seals, keys []string }

func (f *sealFlags) add(flags *pflag.FlagSet, sealUsage string) {
	flags.StringArrayVar(&f.seals, "seal", nil, sealUsage)
	flags.StringArrayVar(&f.keys, "key", nil, "trust seals signed by a public key in this `file` (repeatable)")
}

func (f *sealFlags) read() ([]check.SealFile, []seal.PublicKey, error) {
	switch {
	case f.seals != nil && f.keys == nil:
		return nil, nil, usagef("--seal needs --key, the public key of whoever signed it")
	case f.seals == nil && f.keys != nil:
		return nil, nil, usagef("--key needs --seal, a seal to check with it")
	}
	keys, err := seal.ReadPublicKeys(f.keys...)
	if err != nil {
		return nil, nil, err
	}
	seals, err := check.ReadSeals(f.seals)
	return seals, keys, err
}

// filterFlags select runs from a log.
type filterFlags struct {
	rule, since, until, ending string
	labels, where              []string
}

func (f *filterFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.rule, "rule", "", "only runs of this `id`, or id@version")
	flags.StringArrayVar(&f.labels, "label", nil, "only runs labelled `key=value` (repeatable)")
	flags.StringVar(&f.since, "since", "",
		"only from this `time` on: a day in UTC, an RFC 3339 time, or an age such as 24h or 30d")
	flags.StringVar(&f.until, "until", "", "only up to and including this `time`")
	flags.StringVar(&f.ending, "outcome", "", "only runs with this `ending`: success, failed or paused")
	flags.StringArrayVar(&f.where, "where", nil,
		"only runs whose journal has `path=value`, under input, response, output or effects (repeatable)")
}

// given reports whether any of the flags was given.
func (f *filterFlags) given() bool {
	return f.rule != "" || f.since != "" || f.until != "" || f.ending != "" || f.labels != nil || f.where != nil
}

func (f *filterFlags) parse() (filter reprise.Filter, err error) {
	filter.RuleID, filter.RuleVersion, _ = strings.Cut(f.rule, "@")
	if filter.Labels, err = parsePairs("label", f.labels); err != nil {
		return filter, err
	}
	filter.Ending = reprise.Ending(strings.ToLower(f.ending))
	switch filter.Ending {
	case "", reprise.EndedInSuccess, reprise.EndedInFailure, reprise.EndedInPause:
	default:
		return filter, usagef("--outcome is success, failed or paused, not %q", f.ending)
	}
	if filter.Since, _, err = runs.ParseTime(f.since); err != nil {
		return filter, usagef("--since %v", err)
	}
	if _, filter.Until, err = runs.ParseTime(f.until); err != nil {
		return filter, usagef("--until %v", err)
	}
	filter.Where, err = parseWhere(f.where)
	return filter, err
}

// parseWhere reads the values of --where.
func parseWhere(conditions []string) (parsed []reprise.Where, err error) {
	for _, condition := range conditions {
		where, err := reprise.ParseWhere(condition)
		if err != nil {
			return nil, usagef("--where: %v", err)
		}
		parsed = append(parsed, where)
	}
	return parsed, nil
}
