package httpmsg

import "github.com/reprise/reprise/internal/spool"

// spoolFrom is the size above which a body is spooled. Smaller ones cost no more than a connection's other buffers.
const spoolFrom = 64 << 10

// spooledBody counts as Missing, so that code which does not load it cannot mistake it for an empty body.
func spooledBody(buffer *spool.Buffer, size int64, chunks []int) Body {
	return Body{Omitted: Missing, Size: size, Chunks: chunks, Spooled: buffer}
}

// Spool moves a large body's Data to a buffer of the budget, if that is not nil.
func (b *Body) Spool(budget *spool.Budget) {
	if budget == nil || len(b.Data) <= spoolFrom {
		return
	}
	buffer := budget.NewBuffer()
	buffer.Append(b.Data)
	*b = spooledBody(buffer, b.Len(), b.Chunks)
}

// Load moves the bytes of a spooled body to Data. It does nothing to any other body.
func (b *Body) Load() error {
	if b.Spooled == nil {
		return nil
	}
	data, err := b.Spooled.Take()
	if err != nil {
		return err
	}
	*b = Body{Data: data, Chunks: b.Chunks}
	return nil
}

// Prefix returns at least the first few bytes of a body, whether or not it is spooled.
func (b *Body) Prefix() []byte {
	if b.Spooled != nil {
		return b.Spooled.Prefix()
	}
	return b.Data
}
