package reprise

import (
	"context"
	"errors"
	"time"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/audit/engine"
	"github.com/reprise/reprise/internal/lang/host"
	"github.com/reprise/reprise/ledger"
	"github.com/reprise/reprise/rule"
)

// Options says where runs are recorded and what their effects reach. With the zero
// Options a rule runs with live effects and leaves no record.
type Options struct {
	// Log, opened for writing, gets a record of each run of a governed rule.
	Log *ledger.Log
	// Journal is the store, opened for writing, that gets each run's journal and artifact. It needs a Log.
	Journal ledger.Store
	// Packed stores journals in packs instead of one file each, which is faster for many runs.
	Packed bool
	// A run with a Journal is salted: a random salt, kept in the journal, is mixed into its input
	// and output hashes, so that erased values cannot be guessed from them. Unsalted turns that
	// off. Salted requires it, and so refuses to run without a Journal.
	Salted, Unsalted bool
	// Restart makes [Engine.RunAll] run every input, even those that an interrupted batch has run.
	Restart bool
	// CarryOn makes it continue an interrupted batch even where it would otherwise give [ErrBatchChanged].
	CarryOn bool
	// AfterBatch, if set, is called by [Engine.RunAll] after the last answer. Until it has succeeded the batch counts as
	// interrupted, so it is the place to save the answers: trying again will not repeat the runs.
	AfterBatch func() error
	// Labels are written in each record. They can never be erased.
	Labels map[string]string
	// Registry is the head of the registry that allowed this version to run. It is written in each record.
	Registry ledger.Digest

	// A rule runs only within its effective dates. The day that is checked and recorded is AsOf, which asks for a
	// particular day; or else ChosenOn, the day on which the caller has just chosen the version; or else the day in
	// UTC on which the run starts. LastDay ends the dates earlier than the rule's header does, as a registry may.
	// All are YYYY-MM-DD.
	AsOf, ChosenOn, LastDay string

	// Dir is where a rule's relative paths start. The default is the directory of the
	// rule's file, or else the working directory.
	Dir string
	// Protected lists files and directories that no rule may write, such as the log's.
	Protected   []string
	Credentials []Credential
	Models      map[string]Model // by the provider's name
	Services    map[string]Service
	Limits      Limits
	// Now is the clock that rules read, and that effective dates are checked by. The default is [time.Now].
	Now func() time.Time
	// Note, if set, is told what "Read CSV" skipped or chose, such as a title above a header, once for each file.
	// A note's first line has no text from the file's cells. Further lines may quote them. It may be called from
	// several goroutines.
	Note func(note string)
}

// Limits bounds a run. A zero field means its default.
type Limits struct {
	rule.Limits
	ResponseBytes int64         // of an effect's answer; 64 MiB
	EffectTimeout time.Duration // 30 s
}

// Credential sends the secret in an environment variable, in a header, with each
// request under a URL scope. The secret reaches neither the rule nor the journal.
type Credential struct {
	Env    string
	Header string
	Prefix string // before the secret, such as "Bearer "
	Scope  string // such as "https://api.example.com/v1"
}

// Model is a provider of language models.
type Model struct {
	API       string // "openai" or "anthropic"; by default the provider's name
	URL       string // the base URL, as the provider's own SDK takes it
	Env       string // the variable that holds the key, if one is needed
	Model     string // for a rule that names none
	MaxTokens int
	Default   bool
	// MaxCompletionTokens replaces MaxTokens for an OpenAI-compatible server that expects the limit under that name.
	MaxCompletionTokens int
}

// A Service answers "Call Name service". Its request and its answer are JSON.
type Service func(ctx context.Context, request []byte) (answer []byte, err error)

func (o *Options) check() error {
	switch {
	case o.Journal != nil && o.Log == nil:
		return errors.New("a store needs an audit log, whose records name its journals")
	case o.Salted && o.Journal == nil:
		return errors.New("salting needs a store, since the salt is kept in the run's journal")
	case o.Salted && o.Unsalted:
		return errors.New("a run cannot be both Salted and Unsalted")
	}
	for _, day := range []string{o.AsOf, o.ChosenOn, o.LastDay} {
		if day == "" {
			continue
		}
		if err := effective.CheckDay(day); err != nil {
			return err
		}
	}
	return nil
}

func (o *Options) recording() engine.Recording {
	return engine.Recording{
		Storage: engine.Storage{Log: o.Log, Store: o.Journal},
		Packed:  o.Packed,
		Salted:  o.Journal != nil && !o.Unsalted,
		Labels:  o.Labels,
	}
}

func (o *Options) settings() engine.Settings {
	return engine.Settings{
		Recording: o.recording(),
		Registry:  o.Registry,
		AsOf:      o.AsOf,
		ChosenOn:  o.ChosenOn,
		LastDay:   o.LastDay,
		Limits:    o.Limits.Limits,
		Host:      o.hostSettings(),
	}
}

func (o *Options) hostSettings() host.Settings {
	s := host.Settings{
		Dir:           o.Dir,
		Protected:     o.Protected,
		Models:        map[string]host.Model{},
		Services:      map[string]func(context.Context, []byte) ([]byte, error){},
		ResponseBytes: o.Limits.ResponseBytes,
		Timeout:       o.Limits.EffectTimeout,
		Now:           o.Now,
		Note:          o.Note,
	}
	for _, c := range o.Credentials {
		s.Credentials = append(s.Credentials, host.Credential(c))
	}
	for name, m := range o.Models {
		s.Models[name] = host.Model(m)
	}
	for name, service := range o.Services {
		s.Services[name] = service
	}
	return s
}
