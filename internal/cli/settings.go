package cli

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/internal/config"
	"github.com/reprise/reprise/internal/lang/compiled"
	"github.com/reprise/reprise/internal/traffic/compare"
	"github.com/reprise/reprise/internal/traffic/recorder"
	"github.com/reprise/reprise/internal/traffic/replay"
	"github.com/reprise/reprise/rule"
)

// loadConfig reads the file named by --config, or reprise.toml if there is one.
func (a *app) loadConfig() (*config.Config, error) { return config.Load(a.configPath) }

// configFile returns the path that loadConfig reads.
func (a *app) configFile() string { return cmp.Or(a.configPath, config.DefaultFile) }

// ruleOptions returns the settings for running rules, with every limit filled in.
func (a *app) ruleOptions() (reprise.Options, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return reprise.Options{}, err
	}
	limits, err := rule.Limits{
		SourceBytes:  cfg.Limits.SourceBytes,
		InputBytes:   cfg.Limits.InputBytes,
		Nesting:      cfg.Limits.Nesting,
		Instructions: cfg.Limits.Instructions,
		MemoryBytes:  cfg.Limits.MemoryBytes,
	}.Resolved()
	opts := reprise.Options{
		Limits: reprise.Limits{
			Limits:        limits,
			ResponseBytes: cfg.Limits.ResponseBytes,
			EffectTimeout: cfg.Limits.EffectTimeout,
		},
		Protected: []string{a.configFile()},
		Models:    map[string]reprise.Model{},
		Note:      func(note string) { a.notef("%s", note) },
	}
	for _, credential := range cfg.Credentials {
		opts.Credentials = append(opts.Credentials, reprise.Credential(credential))
	}
	for name, model := range cfg.Models {
		opts.Models[name] = reprise.Model(model)
	}
	return opts, err
}

// compileOptions returns the settings for compiling a rule that would run with opts.
func compileOptions(opts *reprise.Options) rule.CompileOptions {
	compiling := rule.CompileOptions{Limits: opts.Limits.Limits, Dir: opts.Dir, FileBytes: opts.Limits.ResponseBytes}
	for _, credential := range opts.Credentials {
		compiling.SecretEnv = append(compiling.SecretEnv, credential.Env)
	}
	for _, model := range opts.Models {
		compiling.SecretEnv = append(compiling.SecretEnv, model.Env)
	}
	return compiling
}

// noteSheets passes on what the compiler skipped in a rule's sheets, as a run does for a sheet that it reads live.
func noteSheets(program *rule.Program, opts *reprise.Options) {
	for _, note := range compiled.Of(program).Notes {
		opts.Note(note)
	}
}

// recordSettingsOf converts the [record] table.
func recordSettingsOf(cfg *config.Config) recorder.Settings {
	return recorder.Settings{
		Redaction: cfg.Record.Redaction(),
		Direct:    cfg.Record.Direct,
		Snapshots: cfg.Record.Snapshot,
		RingBytes: cfg.Record.RingBytes,
	}
}

// replaySettingsOf converts the [replay] table.
func replaySettingsOf(table config.Replay) replay.Settings {
	s := replay.Settings{AuthEnv: table.AuthEnv, Paths: comparisonPaths(table.Noise)}
	for _, r := range table.Routes {
		s.Routes = append(s.Routes, replay.RouteSettings{
			Route:    r.Route,
			Class:    r.Effect,
			AnyCount: r.AnyCount,
			Paths:    comparisonPaths(r.Noise),
		})
	}
	return s
}

func comparisonPaths(n config.Noise) compare.Paths {
	return compare.Paths{Ignore: n.Ignore, Unordered: n.Unordered, Carry: n.Carry, MatchHeaders: n.MatchHeaders}
}

// addComparisonFlags declares the comparison settings that both replay and mock take.
func addComparisonFlags(flags *pflag.FlagSet, paths *compare.Paths) {
	flags.StringArrayVar(&paths.Ignore, "ignore", nil,
		"compare only the type of the value at this `path`, such as body.created_at (repeatable)")
	flags.StringArrayVar(&paths.Unordered, "unordered", nil, "allow any order in the list at this `path` (repeatable)")
}

// replaySettings returns the config file's replay settings, with the paths from flags added.
func (a *app) replaySettings(fromFlags compare.Paths) (replay.Settings, error) {
	cfg, err := a.loadConfig()
	if err != nil {
		return replay.Settings{}, err
	}
	s := replaySettingsOf(cfg.Replay)
	s.Ignore = append(s.Ignore, fromFlags.Ignore...)
	s.Unordered = append(s.Unordered, fromFlags.Unordered...)
	s.Carry = append(s.Carry, fromFlags.Carry...)
	return s, nil
}
