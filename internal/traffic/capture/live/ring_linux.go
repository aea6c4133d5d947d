package live

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"
)

// ring reads a BPF ring buffer in place. The library's reader would copy each
// record, and map the whole buffer twice, which doubles our resident memory.
//
// The kernel offers a page with the consumer's position, a page with the
// producer's, and then the data, repeated so that no record wraps around.
type ring struct {
	consumerPage, rest []byte
	consumed, produced *atomic.Uintptr
	data               []byte
	mask               uintptr
}

func openRing(m *ebpf.Map) (r *ring, err error) {
	page := os.Getpagesize()
	size := int(m.MaxEntries())
	r = &ring{mask: uintptr(size - 1)}
	r.consumerPage, err = unix.Mmap(m.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	// Map only as much of the repeated data as one record can reach.
	if r.rest, err = unix.Mmap(m.FD(), int64(page), page+size+minRing, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, errors.Join(os.NewSyscallError("mmap", err), unix.Munmap(r.consumerPage))
	}
	r.consumed = (*atomic.Uintptr)(unsafe.Pointer(&r.consumerPage[0]))
	r.produced = (*atomic.Uintptr)(unsafe.Pointer(&r.rest[0]))
	r.data = r.rest[page:]
	return r, nil
}

func (r *ring) empty() bool { return r.consumed.Load() == r.produced.Load() }

// read visits the records that are in the ring now. Each is valid only during its call of visit. It reports false if it
// stopped at one that is still being written.
func (r *ring) read(visit func(record []byte)) (all bool) {
	at := r.consumed.Load()
	end := r.produced.Load()
	for at != end {
		record := r.data[at&r.mask:]
		header := (*atomic.Uint32)(unsafe.Pointer(&record[0])).Load()
		if header&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			return false
		}
		size := uintptr(header &^ unix.BPF_RINGBUF_DISCARD_BIT)
		if header&unix.BPF_RINGBUF_DISCARD_BIT == 0 {
			visit(record[unix.BPF_RINGBUF_HDR_SZ:][:size])
		}
		at += (unix.BPF_RINGBUF_HDR_SZ + size + 7) &^ 7 // records are aligned to 8 bytes
		r.consumed.Store(at)
	}
	return true
}

func (r *ring) close() error { return errors.Join(unix.Munmap(r.consumerPage), unix.Munmap(r.rest)) }
