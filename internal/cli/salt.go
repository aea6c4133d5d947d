package cli

import (
	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
)

// saltFlag is --salted, which is on for a run that has a journal to keep the salt in.
type saltFlag struct {
	on   bool
	flag *pflag.Flag
}

func (f *saltFlag) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.on, "salted", true, "with a journal, salt the input and output hashes, so that erased values cannot be guessed from them")
	f.flag = flags.Lookup("salted")
}

// apply refuses a salt that was asked for and cannot be had.
func (f *saltFlag) apply(opts *reprise.Options, journal string) error {
	if f.on && f.flag.Changed && journal == "" {
		return usagef("--salted needs --journal to keep the salt in")
	}
	opts.Unsalted = !f.on
	return nil
}
