//go:build linux

// Import measures reprise import on a large capture, against tshark listing the same requests.
// It needs tshark, and temporary space for 2.5 times the capture.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/reprise/reprise/bench/internal/rig"
	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/proto"
)

var (
	megabytes = flag.Int("mb", 1000, "the size of the capture")
	peerSize  = flag.Int("tshark-mb", 250, "the size of the capture that both read, since tshark is slow")
	repeat    = flag.Int("kb", 1, "the size of a response")
	binary    = flag.String("reprise", "", "measure this binary, and do not build one")
)

func main() {
	rig.Main(measure)
}

func measure(dir string) error {
	if err := rig.Build(binary, dir); err != nil {
		return err
	}
	path := filepath.Join(dir, "traffic.pcap")
	for _, size := range []int{*megabytes, *peerSize} {
		requests, err := writeCapture(path, size)
		if err != nil {
			return err
		}
		fmt.Printf("%d MB, %d requests\n", size, requests)
		ours, summary, err := timed("reprise import", *binary,
			"import", path, "--json", "--data-dir", filepath.Join(dir, "data"))
		if err := errors.Join(err, rig.CheckRecording(dir, summary, requests)); err != nil {
			return err
		}
		if size != *peerSize {
			continue
		}
		// To be fair to tshark, turn off its name look-ups, its TCP analysis and its parsing of bodies.
		theirs, list, err := timed("tshark", "tshark", "-n", "-r", path,
			"-o", "tcp.analyze_sequence_numbers:FALSE", "--disable-protocol", "json",
			"-Y", "http.request", "-T", "fields", "-e", "http.request.method", "-e", "http.request.uri")
		if listed := bytes.Count(list, []byte("GET\t/")); err != nil || listed != requests {
			return errors.Join(fmt.Errorf("tshark listed %d requests", listed), err)
		}
		fmt.Printf("reprise is %.1f times as fast as tshark, and stored every request with its response\n",
			theirs.Seconds()/ours.Seconds())
		break
	}
	return nil
}

func timed(name, program string, args ...string) (time.Duration, []byte, error) {
	cmd := exec.Command(program, args...)
	start := time.Now()
	out, err := cmd.Output()
	if err != nil {
		return 0, nil, fmt.Errorf("%s: %w", name, err)
	}
	took := time.Since(start)
	fmt.Printf("  %-15s %6.2f s  %6.2f s of CPU  peak %d MiB\n",
		name, took.Seconds(), rig.CPU(cmd).Seconds(), rig.PeakKiB(cmd)>>10)
	return took, out, nil
}

// writeCapture writes the traffic of 32 clients, each of which reconnects after 100 requests.
func writeCapture(path string, megabytes int) (requests int, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	const snap = 1 << 18
	var (
		out      = bufio.NewWriterSize(file, 1<<20)
		ethernet = packettest.Medium{Link: packet.Ethernet}
		header   = ethernet.Pcap(nil, snap)
		traffic  = packettest.Capture{Step: 20 * time.Microsecond}
		conns    [32]*packettest.Conn
		body     = "[" + string(bytes.Repeat(append(bytes.Clone(rig.Body), ','), *repeat)) + "0]"
		response = fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"+
			"Date: Tue, 14 Nov 2023 22:13:20 GMT\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	)
	size, _ := out.Write(header) // Flush reports any failure
	for round := 0; size < megabytes*1e6; round++ {
		for i, conn := range conns {
			if round%100 == 0 {
				if conn != nil {
					conn.Close(proto.Client)
				}
				isn := uint32(requests) * 2654435761
				port := 32768 + (round/100*len(conns)+i)%28000
				conns[i] = traffic.Dial(fmt.Sprint("10.0.0.1:", port), "10.0.0.2:8080", isn, ^isn)
			}
			requests++
			request := fmt.Sprintf("GET /products/%d HTTP/1.1\r\nHost: shop\r\nAccept: */*\r\n\r\n", requests)
			conns[i].Send(proto.Client, request)
		}
		for _, conn := range conns {
			conn.Send(proto.Server, response)
			n, _ := out.Write(ethernet.Pcap(traffic.Packets, snap)[len(header):])
			size += n
			traffic.Packets = traffic.Packets[:0]
		}
	}
	return requests, errors.Join(out.Flush(), file.Sync(), file.Close())
}
