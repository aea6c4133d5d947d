package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseEmptyFlags refuses flags that were given an empty value, as an unset shell variable
// leaves them. Taking one for absent would turn its check off, or leave a run unrecorded.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && strings.TrimSpace(flag.Value.String()) == "" {
			err = usagef("--%s is empty", flag.Name)
		}
	})
	return err
}

// lineFlag is a record's number. Unlike pflag's integers, it takes 010 for ten.
type lineFlag int64

func (l *lineFlag) Set(text string) error {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	*l = lineFlag(n)
	if err != nil || n < 1 {
		return errors.New("it takes a record's number, which counts from 1")
	}
	return nil
}

func (l *lineFlag) String() string { return strconv.FormatInt(int64(*l), 10) }
func (*lineFlag) Type() string     { return "int" }

// pairs reads the values of a repeated key=value flag.
func pairs(flag string, given []string) (map[string]string, error) {
	byKey := map[string]string{}
	for _, pair := range given {
		key, text, ok := strings.Cut(pair, "=")
		if _, twice := byKey[key]; !ok || key == "" || twice {
			return nil, usagef("--%s takes key=value, once for each key, not %q", flag, pair)
		}
		byKey[key] = text
	}
	return byKey, nil
}
