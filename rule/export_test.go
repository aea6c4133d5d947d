package rule

// Configure lets a test give one runner other options, as the pool behind [Program.Run] does.
func (r *Runner) Configure(opts Options) error { return r.configure(opts) }
