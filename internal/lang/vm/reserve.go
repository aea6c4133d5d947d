package vm

import "github.com/reprise/reprise/internal/value"

// freeBytes is how much a run may hold before it first calls Reserve.
const freeBytes = 256 << 10

// reservation tracks the memory that a run has obtained from [Machine.Reserve]. A rule cannot observe it.
type reservation struct {
	reserved int64
	inputUse int64 // of the decoded input, which the meter does not count
	// ceiling is the most that the meter's used may be without a census or a new reservation,
	// so that one comparison on each allocation serves both.
	ceiling int64
}

// Begin prepares for a run: it resets the arena, and reserves memory for decoding input, which is the JSON text of
// the run's input. Pass "" if the input is already decoded.
func (m *Machine) Begin(input string) error {
	m.Arena.Reset()
	if m.Reserve == nil {
		return nil
	}
	m.reserved = freeBytes
	m.inputUse = int64(len(input)) + m.decodedBytes(input)
	return m.reserveFor(0, 0)
}

// decodedBytes returns about how much the lists and records of JSON text take once decoded.
// Short text is not read, and is taken to be as dense as JSON can be.
func (m *Machine) decodedBytes(text string) int64 {
	if densest := int64(len(text)) * cellBytes / 2; densest < freeBytes/16 {
		return densest
	}
	members, records := value.CountMembers(text)
	return (min(members, m.Limits.Members()) + min(records, m.Limits.Members())) * cellBytes
}

// reserveFor makes sure that the reservation covers the input, so many bytes of values, and the output's JSON.
func (m *Machine) reserveFor(values, output int64) error {
	most := m.Limits.Memory + output
	if need := min(m.inputUse+values+output, most); need > m.reserved {
		total := min(need+need/4, most)
		if err := m.Reserve(total); err != nil {
			return err
		}
		m.reserved = total
	}
	m.ceiling = m.Limits.Memory
	if m.reserved < m.Limits.Memory {
		m.ceiling = m.reserved - m.inputUse
	}
	return nil
}

// reserveExtra reserves memory that an op is about to use, and that the meter counts later or not at all.
func (m *Machine) reserveExtra(bytes int64) {
	if m.used+bytes <= m.ceiling {
		return
	}
	if err := m.reserveFor(m.used+bytes, 0); err != nil {
		panic(aborted{err})
	}
}

// reserveOutput reserves memory for the output's JSON, which the caller of Run is about to make.
func (m *Machine) reserveOutput() error {
	if m.Reserve == nil {
		return nil
	}
	return m.reserveFor(min(m.used, m.Limits.Memory), int64(m.result.OutputRoom()))
}
