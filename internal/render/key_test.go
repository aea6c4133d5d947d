package render_test

// Package testenv gives the recordings of these tests a made-up key.
import _ "github.com/reprise/reprise/internal/test/testenv"
