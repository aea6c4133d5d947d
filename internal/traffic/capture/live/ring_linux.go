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
	page, size := os.Getpagesize(), int(m.MaxEntries())
	r = &ring{mask: uintptr(size - 1)}
	if r.consumerPage, err = unix.Mmap(m.FD(), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	// Of the repetition, only as much is mapped as one record can reach.
	if r.rest, err = unix.Mmap(m.FD(), int64(page), page+size+minRing, unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return nil, errors.Join(os.NewSyscallError("mmap", err), unix.Munmap(r.consumerPage))
	}
	r.consumed, r.produced = (*atomic.Uintptr)(unsafe.Pointer(&r.consumerPage[0])), (*atomic.Uintptr)(unsafe.Pointer(&r.rest[0]))
	r.data = r.rest[page:]
	return r, nil
}

func (r *ring) empty() bool { return r.consumed.Load() == r.produced.Load() }

// read visits the records that are there now, which are valid only meanwhile. It
// reports false if it stopped at one that is still being written.
func (r *ring) read(visit func(record []byte)) (all bool) {
	for at, end := r.consumed.Load(), r.produced.Load(); at != end; r.consumed.Store(at) {
		record := r.data[at&r.mask:]
		header := (*atomic.Uint32)(unsafe.Pointer(&record[0])).Load()
		if header&unix.BPF_RINGBUF_BUSY_BIT != 0 {
			return false
		}
		size := uintptr(header &^ unix.BPF_RINGBUF_DISCARD_BIT)
		if header&unix.BPF_RINGBUF_DISCARD_BIT == 0 {
			visit(record[unix.BPF_RINGBUF_HDR_SZ:][:size])
		}
		at += (unix.BPF_RINGBUF_HDR_SZ + size + 7) &^ 7
	}
	return true
}

func (r *ring) close() error { return errors.Join(unix.Munmap(r.consumerPage), unix.Munmap(r.rest)) }
