package dbredact

import (
	"strings"
	"sync"
)

// A classCache remembers the classes of columns, which every statement asks for again.
type classCache struct {
	mu      sync.RWMutex
	classes map[[2]string]class
}

var classes classCache

// Bounds on the cache. The names of a hash's fields or of JSON's members may be data, and so be without number.
const (
	maxCached     = 1 << 14
	longestCached = 128
)

func (c *classCache) of(table, name string) class {
	if name == "" {
		return ordinary
	}
	c.mu.RLock()
	found, ok := c.classes[[2]string{table, name}]
	c.mu.RUnlock()
	if ok {
		return found
	}
	if len(table)+len(name) > 2*longestCached {
		return classIn("", name[max(0, len(name)-longestCached):])
	}
	found = classIn(table, name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.classes == nil || len(c.classes) == maxCached {
		c.classes = map[[2]string]class{}
	}
	c.classes[[2]string{strings.Clone(table), strings.Clone(name)}] = found
	return found
}
