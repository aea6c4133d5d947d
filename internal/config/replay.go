package config

// Replaying is the settings of replaying a recording.
type Replaying struct{}
