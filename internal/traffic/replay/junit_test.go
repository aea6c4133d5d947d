package replay_test

import (
	"github.com/reprise/reprise/internal/render/junit"
	"github.com/reprise/reprise/internal/traffic/replay"
)

func init() { replay.JUnit = junit.Replay }
