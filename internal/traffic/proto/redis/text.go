package redis

import "github.com/reprise/reprise/internal/traffic/proto"

// A string need not be UTF-8, so it is stored and compared in its text form.

func textForm(raw string) string { return proto.TextForm(raw) }

func fromTextForm(text string) (string, error) { return proto.FromTextForm(text) }
