package config

// Recording is the settings of recording a service.
type Recording struct{}
