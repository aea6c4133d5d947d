package live

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/traffic/capture/reassembly"
)

// A record in the ring is this header and then the packet, from its IP header on.
const (
	timeAt     = 0  // 64 bits: CLOCK_MONOTONIC
	lengthAt   = 8  // 32 bits: of the whole packet
	vantageAt  = 12 // 32 bits: a reassembly.Vantage
	headerSize = 16
)

// maxPacket is the largest packet that is copied. The kernel builds none larger.
const maxPacket = 512<<10 - 64

// sizeClasses returns the packet sizes for which the program can reserve a record. The verifier requires the size of
// each reservation to be a constant, so the program has a branch for each.
func sizeClasses() (sizes []int32) {
	for size := int32(64); size < maxPacket; size *= 2 {
		sizes = append(sizes, size+size/4, size+size/2, min(2*size, maxPacket))
	}
	return sizes
}

// The fields of struct __sk_buff that the program reads.
const (
	skbLength   = 0
	skbProtocol = 16
)

// instructions returns a program that copies a TCP packet to the ring, or counts it as dropped, and lets it pass.
//
// Without CAP_PERFMON the verifier has two more restrictions. The stack must be written before it is used, even as a
// helper's buffer. And where the verifier knows which way a branch goes, it also checks the other way, to guard against
// speculative execution, and there it forgets the bounds of the register tested. So no branch here may have a known
// result. Clamping the length to a constant would give a known result to the test of each size class.
func instructions(ring, drops *ebpf.Map, vantage reassembly.Vantage) asm.Instructions {
	const skb, length, record = asm.R6, asm.R7, asm.R8
	ipv4 := int32(binary.NativeEndian.Uint16([]byte{0x08, 0x00}))
	loadByte := func(label string, at int32) asm.Instructions {
		return asm.Instructions{
			asm.Mov.Reg(asm.R1, skb).WithSymbol(label),
			asm.Mov.Imm(asm.R2, at),
			asm.Mov.Reg(asm.R3, asm.RFP),
			asm.Add.Imm(asm.R3, -8),
			asm.Mov.Imm(asm.R4, 1),
			asm.FnSkbLoadBytes.Call(),
			asm.LoadMem(asm.R1, asm.RFP, -8, asm.Byte),
		}
	}
	code := asm.Instructions{
		asm.Mov.Reg(skb, asm.R1),
		asm.StoreImm(asm.RFP, -8, 0, asm.Word),
		asm.LoadMem(asm.R1, skb, skbProtocol, asm.Word),
		asm.JEq.Imm(asm.R1, ipv4, "ipv4"),
	}
	// Extension headers may hide an IPv6 packet's protocol, so filter out only UDP and ICMPv6.
	code = append(code, loadByte("ipv6", 6)...) // Next Header
	code = append(code,
		asm.JEq.Imm(asm.R1, unix.IPPROTO_UDP, "pass"),
		asm.JEq.Imm(asm.R1, unix.IPPROTO_ICMPV6, "pass"),
		asm.Ja.Label("measure"))
	code = append(code, loadByte("ipv4", 9)...) // Protocol
	code = append(code,
		asm.JNE.Imm(asm.R1, unix.IPPROTO_TCP, "pass"),
		asm.LoadMem(length, skb, skbLength, asm.Word).WithSymbol("measure"),
		asm.JGT.Imm(length, maxPacket, "drop"),
		asm.JLT.Imm(length, 1, "pass"))

	sizes := sizeClasses()
	for i, size := range sizes {
		reserve := asm.Mov.Imm(asm.R2, headerSize+size).WithSymbol(fmt.Sprint("class", i))
		code = append(code, reserve)
		if i < len(sizes)-1 {
			code = append(code, asm.JLE.Imm(length, size, "reserve"))
		}
	}
	return append(code,
		asm.LoadMapPtr(asm.R1, ring.FD()).WithSymbol("reserve"),
		asm.Mov.Imm(asm.R3, 0),
		asm.FnRingbufReserve.Call(),
		asm.JEq.Imm(asm.R0, 0, "drop"),
		asm.Mov.Reg(record, asm.R0),

		asm.FnKtimeGetNs.Call(),
		asm.StoreMem(record, timeAt, asm.R0, asm.DWord),
		asm.StoreMem(record, lengthAt, length, asm.Word),
		asm.StoreImm(record, vantageAt, int64(vantage), asm.Word),
		asm.Mov.Reg(asm.R1, skb),
		asm.Mov.Imm(asm.R2, 0),
		asm.Mov.Reg(asm.R3, record),
		asm.Add.Imm(asm.R3, headerSize),
		asm.Mov.Reg(asm.R4, length),
		asm.FnSkbLoadBytes.Call(),

		// The reader polls, because waking it for each packet would cost the service more than the copy.
		asm.Mov.Reg(asm.R1, record),
		asm.Mov.Imm(asm.R2, unix.BPF_RB_NO_WAKEUP),
		asm.JNE.Imm(asm.R0, 0, "discard"),
		asm.FnRingbufSubmit.Call(),
		asm.Ja.Label("pass"),

		asm.FnRingbufDiscard.Call().WithSymbol("discard"),
		asm.LoadMapValue(asm.R1, drops.FD(), 0).WithSymbol("drop"),
		asm.Mov.Imm(asm.R2, 1),
		asm.StoreXAdd(asm.R1, asm.R2, asm.DWord),

		asm.Mov.Imm(asm.R0, 1).WithSymbol("pass"),
		asm.Return(),
	)
}

// objects are what is loaded into the kernel. None is pinned.
type objects struct {
	ring, drops *ebpf.Map
	programs    map[ebpf.AttachType]*ebpf.Program
}

func load(ringBytes int64) (_ *objects, err error) {
	o := &objects{programs: map[ebpf.AttachType]*ebpf.Program{}}
	defer func() {
		if err != nil {
			err = errors.Join(explain(err), o.close())
		}
	}()
	drops := &ebpf.MapSpec{Name: "reprise_drops", Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1}
	if o.drops, err = ebpf.NewMap(drops); err != nil {
		return nil, err
	}
	ring := &ebpf.MapSpec{Name: "reprise_ring", Type: ebpf.RingBuf, MaxEntries: uint32(ringBytes)}
	if o.ring, err = ebpf.NewMap(ring); err != nil {
		return nil, err
	}
	for hook, vantage := range map[ebpf.AttachType]reassembly.Vantage{
		ebpf.AttachCGroupInetIngress: reassembly.Receiver,
		ebpf.AttachCGroupInetEgress:  reassembly.Sender,
	} {
		o.programs[hook], err = ebpf.NewProgram(&ebpf.ProgramSpec{
			Name:         "reprise",
			Type:         ebpf.CGroupSKB,
			AttachType:   hook,
			License:      "Apache-2.0",
			Instructions: instructions(o.ring, o.drops, vantage),
		})
		if err != nil {
			return nil, err
		}
	}
	return o, nil
}

func (o *objects) close() error {
	err := errors.Join(o.ring.Close(), o.drops.Close())
	for _, p := range o.programs {
		err = errors.Join(err, p.Close())
	}
	return err
}

// explain adds a hint to an error from the kernel.
func explain(err error) error {
	switch {
	case errors.Is(err, unix.EPERM):
		return fmt.Errorf("%w\nhint: run as root, or with CAP_BPF and CAP_NET_ADMIN; "+
			"before Linux 5.11 also ulimit -l unlimited", ErrNotPermitted)
	case errors.Is(err, ebpf.ErrNotSupported), errors.Is(err, unix.ENOSYS):
		return fmt.Errorf("the kernel lacks what eBPF capture needs: %w\n"+
			"hint: use Linux 5.8 or later, built with CONFIG_CGROUP_BPF; "+
			"or capture with tcpdump and use reprise import", err)
	}
	return fmt.Errorf("eBPF: %w", err)
}

// Probe loads the programs, asks whether they may be attached, and unloads them. It attaches nothing.
func Probe() error {
	o, err := load(minRing)
	if err != nil {
		return err
	}
	// Only attaching needs CAP_NET_ADMIN. The kernel checks the capability before it finds that the target is not a
	// cgroup.
	const hook = ebpf.AttachCGroupInetIngress
	_, err = link.AttachRawLink(link.RawLinkOptions{Target: o.drops.FD(), Program: o.programs[hook], Attach: hook})
	if errors.Is(err, unix.EPERM) {
		return errors.Join(explain(err), o.close())
	}
	return o.close()
}
