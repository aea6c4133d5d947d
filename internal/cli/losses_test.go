//go:build unix

package cli

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/catalog"
)

// capturedGets returns a pcap file of GETs that were each answered with response.
func capturedGets(n int, response string) []byte {
	var c packettest.Capture
	conn := c.Dial("10.0.0.1:50000", "10.0.0.2:8080", 1, 1)
	for range n {
		conn.Exchange("GET /a HTTP/1.1\r\nHost: shop\r\n\r\n", response)
	}
	return packettest.Medium{Link: packet.Cooked2}.Pcap(c.Packets, 1<<16)
}

const emptyObject = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nX-Note: x\r\nContent-Length: 2\r\n\r\n{}"

func TestCtrlCKeepsAPipedCapture(t *testing.T) {
	t.Parallel()
	const gets = 5000 // far more than a pipe holds, so the command is running once they are written
	for name, writerEnds := range map[string]bool{"tcpdump ends too": true, "tcpdump goes on": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newReportDir(t)
			s.importGets([]string{"/old"}, "x", "{}")
			var stdout, stderr bytes.Buffer
			cmd := s.command("import", "-", "--name", "shop", "--overwrite", "--json")
			cmd.Stdout = &stdout
			cmd.Stderr = &stderr
			pipe, err := cmd.StdinPipe()
			s.check(err)
			s.check(cmd.Start())
			_, err = pipe.Write(capturedGets(gets, emptyObject))
			s.check(err)
			s.check(cmd.Process.Signal(os.Interrupt))
			if writerEnds {
				s.check(pipe.Close())
			}
			err = cmd.Wait()
			// The end of the pipe may be seen before the signal, and then nothing was cut short.
			if interrupted := err != nil || !writerEnds; interrupted {
				s.wantExit(outcome.ExitInterrupted, err, cmd, &stderr)
				s.wantIncomplete(stdout.String(), "is kept")
				if list, _ := s.run(outcome.ExitOK, "list"); !strings.Contains(list, "\nshop.") {
					t.Errorf("the older recording is gone:\n%s", list)
				}
			}
			report, _ := s.run(outcome.ExitOK, "inspect", "shop")
			if !strings.Contains(report, fmt.Sprint(gets, " complete")) {
				t.Errorf("got %s", report)
			}
		})
	}
}

func TestTheRestOfADamagedCaptureIsNotPassed(t *testing.T) {
	t.Parallel()
	s := newReportDir(t)
	replay := s.replayAgainst(func() (header, body string) { return "x", "{}" })
	whole := string(capturedGets(2, emptyObject))
	damaged := whole + strings.Repeat("\xff", 100)
	for file, want := range map[string]outcome.ExitCode{whole: outcome.ExitOK, damaged: outcome.ExitInconclusive} {
		s.write("file", file)
		s.run(outcome.ExitOK, "import", "file", "--name", "shop", "--overwrite")
		s.run(want, replay...)
	}
}

func TestAnExportReplaysAsItsRecordingDoes(t *testing.T) {
	t.Parallel()
	s := newReportDir(t)
	s.write("file", string(capturedGets(1, "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n"+
		"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nX-Sum: 7\r\n\r\n")))
	s.run(outcome.ExitOK, "import", "file", "--name", "whole")
	recordings := catalog.New(filepath.Join(s.dir, ".reprise"), nil)
	whole, err := recordings.Open("whole")
	s.check(err)
	defer whole.Close()
	w, err := recordings.Create(catalog.Options{Name: "lossy", Header: recording.Header{Source: whole.Source}})
	s.check(err)
	for op, err := range whole.Operations() {
		s.check(err)
		w.Add(op)
	}
	_, err = w.Finish(catalog.Ending{Lost: 3})
	s.check(err)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set(http.TrailerPrefix+"X-Sum", "7")
		fmt.Fprint(w, "ok")
	}))
	defer server.Close()
	for name, want := range map[string]outcome.ExitCode{"whole": outcome.ExitOK, "lossy": outcome.ExitInconclusive} {
		s.run(outcome.ExitOK, "export", name, "--output", name+".har")
		s.run(outcome.ExitOK, "import", name+".har", "--name", name+"-again")
		for _, name := range []string{name, name + "-again"} {
			s.run(want, replayArgs(name, server.URL)...)
		}
	}
}

func TestALogThatLostRecordsIsNotSealed(t *testing.T) {
	t.Parallel()
	for name, journal := range map[string]string{"with a journal": "--journal log.attachments", "without": ""} {
		t.Run(name, func(t *testing.T) {
			s := newReportDir(t)
			words := strings.Fields
			s.write("r.dvl", "Rule:\n  id: r\n  version: 1.0.0\nRespond with 1\n")
			s.run(outcome.ExitOK, "keygen", "audit")
			s.run(outcome.ExitOK, words("run r.dvl --audit-log other")...)
			for range 3 {
				s.run(outcome.ExitOK, words("run r.dvl --audit-log log "+journal)...)
				s.run(outcome.ExitOK, words("seal log --key audit.key --output last.seal --overwrite")...)
			}
			sealed := s.read("last.seal")
			lines := strings.SplitAfter(s.read("log"), "\n")
			for _, text := range []string{lines[0] + lines[1], s.read("other")} {
				s.write("log", text)
				if stdout, _ := s.run(outcome.ExitVerifyFailed, words("seal log --key audit.key")...); stdout != "" {
					t.Errorf("it was sealed: %s", stdout)
				}
				s.write("moved", text) // under this name it has no marks that record its length
				s.run(outcome.ExitOK, words("seal moved --key audit.key")...)
				s.run(outcome.ExitVerifyFailed, words("seal moved --key audit.key --output last.seal --overwrite")...)
				if s.read("last.seal") != sealed {
					t.Error("the seal that shows the loss was replaced")
				}
			}
		})
	}
}

func TestALogIsSealedIfItsOldStoreHasOnlyAnotherLogsHead(t *testing.T) {
	t.Parallel()
	s := newReportDir(t)
	words := strings.Fields
	s.check(os.CopyFS(s.dir, os.DirFS("../compat/testdata/v1")))
	s.write("r.dvl", "Rule:\n  id: r\n  version: 1.0.0\nRespond with 1\n")
	s.run(outcome.ExitOK, "keygen", "new")
	s.run(outcome.ExitOK, words("run r.dvl --audit-log instructions.jsonl --journal audit.jsonl.attachments")...)
	s.run(outcome.ExitOK, words("seal audit.jsonl --key new.key")...)
}

func TestACaptureWithDroppedPacketsIsNotPassed(t *testing.T) {
	t.Parallel()
	s := newReportDir(t)
	replay := s.replayAgainst(func() (header, body string) { return "x", "{}" })
	var c packettest.Capture
	c.Dial("10.0.0.1:50000", "10.0.0.2:8080", 1, 1).Exchange("GET /a HTTP/1.1\r\nHost: shop\r\n\r\n", emptyObject)
	for dropped, want := range map[uint32]outcome.ExitCode{0: outcome.ExitOK, 7: outcome.ExitInconclusive} {
		// An Interface Statistics Block: its type, length, interface and time, the option isb_ifdrop, and the end.
		block := []uint32{5, 40, 0, 0, 0, 5 | 8<<16, dropped, 0, 0, 40}
		capture := packettest.Pcapng(c.Packets, packettest.Medium{Link: packet.Cooked2})
		file, err := binary.Append(capture, binary.LittleEndian, block)
		s.check(err)
		s.write("file", string(file))
		s.run(outcome.ExitOK, "import", "file", "--name", "shop", "--overwrite")
		s.run(want, replay...)
	}
}
