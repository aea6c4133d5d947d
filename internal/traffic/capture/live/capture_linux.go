package live

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"time"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/spool"
	"github.com/reprise/reprise/internal/text"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/capture/reassembly"
)

const (
	pollEvery = 4 * time.Millisecond
	// The ring holds a packet before any reply to it, so a short wait for late packets is enough.
	reorder = 50 * time.Millisecond
	// maxDelay keeps the promise that a kill loses only the last second.
	maxDelay = 500 * time.Millisecond
)

// Supported is true on the systems that have eBPF capture.
const Supported = true

// A Capture is attached to one cgroup.
type Capture struct {
	opts    Options
	objects *objects
	links   []*link.RawLink
	ring    *ring
	boot    time.Time // when the kernel's monotonic clock was 0
	ended   time.Time

	assembler  *reassembly.Assembler
	quit, done chan struct{}
}

// Attach starts copying the packets of a cgroup's sockets. They wait in the ring
// until [Capture.Start]. The caller must call [Capture.Stop].
func Attach(group cgroup.Group, opts Options) (*Capture, error) {
	if err := CheckRing(opts.RingBytes); err != nil {
		return nil, err
	}
	dir, err := os.Open(string(group))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		return nil, os.NewSyscallError("clock_gettime", err)
	}
	c := &Capture{opts: opts, boot: time.Now().Round(0).Add(-time.Duration(now.Nano()))}
	if c.objects, err = load(cmp.Or(opts.RingBytes, DefaultRing)); err != nil {
		return nil, err
	}
	if c.ring, err = openRing(c.objects.ring); err != nil {
		return nil, errors.Join(explain(err), c.objects.close())
	}
	for hook, program := range c.objects.programs {
		// Do not use link.AttachCgroup, which can fall back on an attachment that outlives a killed process.
		l, err := link.AttachRawLink(link.RawLinkOptions{Target: int(dir.Fd()), Program: program, Attach: hook})
		if err != nil {
			return nil, errors.Join(fmt.Errorf("attach to %s: %w", group, explain(err)), c.detach(), c.release())
		}
		c.links = append(c.links, l)
	}
	return c, nil
}

// Start passes operations to emit, from one goroutine, until Stop. budget may be nil.
func (c *Capture) Start(budget *spool.Budget, emit func(*recording.Operation)) {
	c.quit = make(chan struct{})
	c.done = make(chan struct{})
	c.assembler = reassembly.New(reassembly.Options{
		Protocols: c.opts.Protocols,
		Limits:    c.opts.Limits,
		Budget:    budget,
		Reorder:   reorder,
		MaxDelay:  maxDelay,
		LossCause: "packets did not reach the ring buffer",
		// A call between two sockets of the cgroup is seen at both, and counts once, as inbound.
		Inbound: func(_ netip.AddrPort, local bool) bool { return local },
	}, emit)
	go func() {
		defer close(c.done)
		tick := time.NewTicker(pollEvery)
		defer tick.Stop()
		for {
			select {
			case <-tick.C:
				c.drain()
			case <-c.quit:
				return
			}
		}
	}()
}

// now reads the clock that the packets are stamped with.
func (c *Capture) now() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // cannot fail: it worked in Attach
	return c.boot.Add(time.Duration(now.Nano()))
}

// drain reassembles what the ring holds, and reports whether that was all of it.
func (c *Capture) drain() bool {
	now := c.now()
	var segment packet.Segment
	all := c.ring.read(func(record []byte) {
		order := binary.NativeEndian
		at := time.Duration(order.Uint64(record[timeAt:]))
		length := int(order.Uint32(record[lengthAt:]))
		ip := record[headerSize:min(len(record), headerSize+length)]
		if packet.Parse(&segment, packet.Raw, ip, length-len(ip)) == nil {
			c.assembler.Add(&segment, c.boot.Add(at), reassembly.Vantage(order.Uint32(record[vantageAt:])))
		}
	})
	if all {
		c.assembler.Advance(now)
	}
	return all
}

// Stop detaches, and emits what is left. Operations in progress become incomplete.
func (c *Capture) Stop() (report Report, err error) {
	err = c.detach()
	if c.assembler == nil {
		return Report{}, errors.Join(err, c.release())
	}
	c.ended = c.now()
	close(c.quit)
	<-c.done
	// A program that was running as we detached still finishes its record.
	for !c.drain() || !c.ring.empty() {
		time.Sleep(time.Millisecond)
	}
	report.Report = c.assembler.Close("the recording stopped")
	var dropped uint64
	err = errors.Join(err, c.objects.drops.Lookup(uint32(0), &dropped))
	report.Dropped = int(dropped)
	if dropped > 0 {
		c.assembler.EmitLoss("the ring buffer dropped "+text.Count(report.Dropped, "packet"), time.Now())
	}
	return report, errors.Join(err, c.release())
}

// Ended returns, after Stop, when the capture stopped, on the clock of its packets.
func (c *Capture) Ended() time.Time { return c.ended }

// detach removes the programs from the cgroup.
//
// Closing a link detaches its program only when the last descriptor is closed, and a child that another goroutine has
// just forked holds every descriptor until it calls exec. So each link is detached explicitly first.
func (c *Capture) detach() (err error) {
	for _, l := range c.links {
		_ = l.Detach() // Linux 5.8 lacks BPF_LINK_DETACH, and there Close has to be enough
		err = errors.Join(err, l.Close())
	}
	return err
}

func (c *Capture) release() error { return errors.Join(c.ring.close(), c.objects.close()) }
