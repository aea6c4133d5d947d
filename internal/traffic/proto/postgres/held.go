package postgres

import (
	"maps"
	"slices"
)

// This file decides when an operation has ended, and emits those that were held back.

func (d *decoder) closeAllPortals() {
	if d.suspended > 0 {
		d.closePortals(slices.Collect(maps.Values(d.portals))...)
	}
}

// closePortals ends the statements of those that are suspended.
func (d *decoder) closePortals(portals ...*portal) {
	portals = slices.DeleteFunc(portals, func(p *portal) bool { return p == nil || p.run == nil })
	slices.SortFunc(portals, func(a, b *portal) int { return a.run.order - b.run.order })
	for _, p := range portals {
		p.run.takeRows()
		p.run.op.exchange.response.suspended = true
		p.run.op.exchange.answered = true
		d.held = append(d.held, p.run.op)
		p.run = nil
		d.suspended--
	}
}

const maxHeld = 1024

// releaseUnlessNeeded is called when the server has gone on to another statement.
func (d *decoder) releaseUnlessNeeded() {
	if len(d.held) > 0 && (d.setting == nil && !d.unproven || len(d.held) >= maxHeld) {
		if d.unproven {
			d.revoke()
		}
		d.release()
	}
}

func (d *decoder) release() {
	for i, o := range d.held {
		d.held[i] = nil
		d.send(o)
	}
	d.held = d.held[:0]
	d.last = nil
	d.setting = nil
}
