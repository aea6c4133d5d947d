package server

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/reprise/reprise/internal/audit/effective"
	"github.com/reprise/reprise/internal/lang/types"
	"github.com/reprise/reprise/internal/value"
	"github.com/reprise/reprise/ledger"
)

type listedRule struct {
	ID          string        `json:"rule_id"`
	Version     string        `json:"rule_version"`
	Artifact    ledger.Digest `json:"artifact_sha256"`
	Inputs      []string      `json:"inputs"`
	InputSchema value.Value   `json:"input_schema"`
	From        string        `json:"effective_from,omitzero"`
	Until       string        `json:"effective_until,omitzero"`
}

// listRules handles GET /v1/rules.
func (s *Server) listRules(c *call) *problem {
	snap, rules, p := s.rulesInForce(c)
	if p != nil {
		return p
	}
	var list struct {
		Rules    []listedRule  `json:"rules"`
		Registry ledger.Digest `json:"registry_sha256,omitzero"`
	}
	if snap.registry != nil {
		list.Registry = snap.registry.Head.Hash
	}
	for _, r := range rules {
		list.Rules = append(list.Rules, listedRule{
			ID:          r.id,
			Version:     r.version,
			Artifact:    r.program.Hash(),
			Inputs:      r.program.Header().Inputs,
			InputSchema: r.inputSchema(types.JSONSchema2020),
			From:        r.dates.From,
			Until:       r.dates.Until,
		})
	}
	c.answerJSON(http.StatusOK, jsonType, list)
	return nil
}

// rulesInForce returns the versions that are in force today, or on the request's as_of, in the order of their ids.
func (s *Server) rulesInForce(c *call) (snap *snapshot, rules []*served, p *problem) {
	asOf, p := readAsOf(c.URL.Query())
	if p != nil {
		return nil, nil, p
	}
	snap, p = s.Rules.latest(s.runs)
	if p != nil {
		return nil, nil, p
	}
	ids := slices.Sorted(maps.Keys(snap.loaded))
	if snap.registry != nil {
		ids = snap.registry.IDs()
	}
	day := cmp.Or(asOf, effective.Day(s.Rules.options.Now()))
	for _, id := range ids {
		if r, p := snap.inForce(id, day); p == nil {
			rules = append(rules, r)
		}
	}
	return snap, rules, nil
}
