package live

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/reprise/reprise/internal/test/cgrouptest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/capture/cgroup"
	"github.com/reprise/reprise/internal/traffic/capture/reassembly"
)

const restricted = "REPRISE_TEST_RESTRICTED"

// TestWithTheDocumentedCapabilities runs itself again in a process that has CAP_BPF and CAP_NET_ADMIN and no other.
func TestWithTheDocumentedCapabilities(t *testing.T) {
	t.Parallel()
	if os.Getenv(restricted) != "" {
		wantOnlyDocumentedCapabilities(t)
		captureRestricted(t)
		return
	}
	s := startService(t, "127.0.0.1:0")
	cmd := exec.Command(testenv.Need(t, "setpriv"), "--bounding-set=-all,+bpf,+net_admin", "--inh-caps=-all",
		os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{restricted + "=" + s.url + " " + string(s.group)}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("%v\n%s", err, out)
	}
	if n := cgrouptest.Attached(t, s.group); n != 0 {
		t.Errorf("%d programs are left attached", n)
	}
}

func wantOnlyDocumentedCapabilities(t *testing.T) {
	var held [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0])
	if got := uint64(held[1].Effective)<<32 | uint64(held[0].Effective); err != nil ||
		got != 1<<unix.CAP_BPF|1<<unix.CAP_NET_ADMIN {
		t.Fatalf("the capabilities are %#x: %v", got, err)
	}
}

// Linux 6.1 rejects a branch on a constant without CAP_PERFMON. A newer kernel may not, so loading cannot be the test.
func TestNoBranchTestsAConstant(t *testing.T) {
	t.Parallel()
	cgrouptest.New(t) // shows that eBPF can be used
	o, err := load(minRing)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = o.close() }()
	constant := map[asm.Register]bool{}
	for i, ins := range instructions(o.ring, o.drops, reassembly.Receiver) {
		switch op := ins.OpCode; {
		case op.JumpOp() == asm.Call:
			constant[asm.R0] = false
		case op.Class().IsLoad():
			constant[ins.Dst] = false
		case op.ALUOp() == asm.Mov:
			constant[ins.Dst] = op.Source() == asm.ImmSource || constant[ins.Src]
		case op.Class().IsJump() && op.JumpOp() != asm.Ja && op.JumpOp() != asm.Exit && constant[ins.Dst]:
			t.Errorf("instruction %d, %v, tests a register that may hold a constant", i, ins)
		}
	}
}

func captureRestricted(t *testing.T) {
	url, group, _ := strings.Cut(os.Getenv(restricted), " ")
	s := newService(t, cgroup.Group(group), url)
	c := s.attach(Options{})
	c.Start(nil, s.emit)
	s.call("/1/small", nil)
	s.call("/900000/large", bodyFor("/900000/large"))
	want := []string{"in /1/small complete", "in /900000/large complete"}
	if got, report := s.stop(c); !slices.Equal(got, want) || report != (Report{}) {
		t.Errorf("%q %+v", got, report)
	}
}
