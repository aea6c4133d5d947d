package cli

import (
	"context"
	"io/fs"

	"github.com/reprise/reprise/internal/audit/seal"
	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/ledger"

	"errors"
	"os"

	"github.com/spf13/pflag"
)

// notAnInput refuses to put a result in the place of one of the files that it is made from,
// of a device, or of what cannot be made again.
func notAnInput(flag, output string, inputs ...string) error {
	target, _ := os.Stat(output) // if it cannot be seen, the write says why
	if target != nil && !target.Mode().IsRegular() {
		return usagef("--%s takes a file, and %s is not a regular one", flag, output)
	}
	for _, input := range inputs {
		if source, err := os.Stat(input); err == nil && target != nil && os.SameFile(source, target) {
			return usagef("--%s would replace %s, which this command reads", flag, input)
		}
	}
	if what := irreplaceable(output); what != "" {
		return usagef("--%s would replace %s, which is %s", flag, output, what)
	}
	return nil
}

// irreplaceable says what a file is if it is a private key, a log or a registry.
func irreplaceable(path string) string {
	if _, err := seal.ReadKey(path); err == nil {
		return "a private key"
	}
	log, err := ledger.OpenFile(context.Background(), path, ledger.Options{})
	if err != nil {
		return ""
	}
	defer log.Close()
	// Whatever is wrong further on, a first record shows what it is.
	if first, _ := log.Scan(context.Background(), ledger.ScanOptions{To: 1}, nil); first.Records > 0 {
		return "an audit log or a registry"
	}
	return ""
}

// outputFile is the --output of a proof, which replaces no file unless it is told to.
type outputFile struct {
	path      string
	overwrite bool
}

func (o *outputFile) addFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&o.path, "output", "o", "", "write to this `file`, and not to standard output")
	flags.BoolVar(&o.overwrite, "overwrite", false, "replace that file if it exists")
}

func (o *outputFile) write(data []byte, inputs ...string) error {
	write := durable.WriteNew
	if o.overwrite {
		write = durable.WriteFile
	}
	if err := notAnInput("output", o.path, inputs...); err != nil {
		return err
	}
	err := write(o.path, data)
	if errors.Is(err, fs.ErrExist) {
		return usagef("%s exists; add --overwrite to replace it", o.path)
	}
	return outputError(err)
}
