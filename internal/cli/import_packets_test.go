package cli

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/packettest"
	"github.com/reprise/reprise/internal/test/testenv"
	"github.com/reprise/reprise/internal/traffic/capture/packet"
	"github.com/reprise/reprise/internal/traffic/proto"
)

// packetSecret is sent as a credential, and must reach no file.
const packetSecret = "hunter2-5f1c9a77"

// packetDir is a directory to run reprise in.
type packetDir struct {
	t   *testing.T
	dir string
}

func newPacketDir(t *testing.T) packetDir { return packetDir{t, t.TempDir()} }

func (d packetDir) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.t.Context(), "reprise", args...)
	cmd.Dir = d.dir
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "REPRISE_DATA_DIR=", "TMPDIR="+d.dir, "no_proxy=*")
	return cmd
}

// run returns all that the command printed.
func (d packetDir) run(want outcome.ExitCode, args ...string) string {
	d.t.Helper()
	cmd := d.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != int(want) {
		d.t.Fatalf("%q: %v, want exit %d\n%s", args, err, want, out)
	}
	return string(out)
}

// expect compares the count of each "DIRECTION METHOD STATUS STATE" in the latest recording.
func (d packetDir) expect(want map[string]int) {
	d.t.Helper()
	if got := d.counts(); !maps.Equal(got, want) {
		d.t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func (d packetDir) counts() map[string]int {
	d.t.Helper()
	var report struct {
		Operations []struct {
			Direction string `json:"direction"`
			Method    string `json:"method"`
			Status    int    `json:"status"`
			State     string `json:"state"`
		} `json:"operations"`
	}
	out, err := d.command("inspect", "latest", "--json").Output()
	if err := errors.Join(err, json.Unmarshal(out, &report)); err != nil {
		d.t.Fatal(err)
	}
	got := map[string]int{}
	for _, op := range report.Operations {
		got[fmt.Sprint(op.Direction, " ", op.Method, " ", op.Status, " ", op.State)]++
	}
	return got
}

func (d packetDir) expectNoSecret() {
	d.t.Helper()
	files := 0
	err := filepath.WalkDir(d.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files++
		if bytes.Contains(data, []byte(packetSecret)) {
			d.t.Errorf("the secret is in %s", path)
		}
		return err
	})
	if err != nil || files == 0 {
		d.t.Errorf("%d files: %v", files, err)
	}
}

// replayArgs returns the arguments that replay a recording's reads against a server on loopback.
func replayArgs(name, url string) []string {
	return []string{"replay", name, "--target", url, "--allow-host", "127.0.0.1", "--allow-read", "--execute"}
}

func sendWithSecret(t *testing.T, client *http.Client, method, url, body string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Cookie", "session="+packetSecret)
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		t.Fatal(resp.Status, err)
	}
}

// tcpdump captures the loopback traffic of one server while send runs.
func tcpdump(t *testing.T, server *httptest.Server, filter, snap string, send func()) []byte {
	addr := server.Listener.Addr().String()
	_, port, _ := strings.Cut(addr, ":")
	return tcpdumpWith(t, "tcp "+filter+" "+port, snap, addr, send)
}

// tcpdumpWith captures what a filter matches on loopback while send runs. addr is a server that the filter matches.
func tcpdumpWith(t *testing.T, filter, snap, addr string, send func()) []byte {
	cmd := exec.CommandContext(t.Context(), testenv.Need(t, "tcpdump"),
		"-i", "lo", "-p", "-n", "-U", "--immediate-mode", "-B", "65536", "-s", snap, "-w", "-", filter)
	file, fileErr := cmd.StdoutPipe()
	messages, err := cmd.StderrPipe()
	if err := errors.Join(fileErr, err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	if line, _ := bufio.NewReader(messages).ReadString('\n'); !strings.Contains(line, "listening on") {
		testenv.Lacks(t, "tcpdump must be able to capture on lo: "+line)
	}
	send()
	// Once a later connection shows in the file, all that came before it is there.
	const last = "\x00the end\x00"
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, last); err != nil {
		t.Fatal(err)
	}
	var data []byte
	for buf := make([]byte, 1<<20); !bytes.Contains(data, []byte(last)); {
		n, err := file.Read(buf)
		data = append(data, buf[:n]...)
		if err != nil {
			t.Fatal(err)
		}
	}
	return data[:bytes.Index(data, []byte(last))]
}

func TestImportWhatTcpdumpCaptured(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.URL.Path, len(body), strings.Repeat(" and so on", 20_000))
	})
	complete := map[string]int{"in GET 200 complete": 4, "in POST 200 complete": 1}
	lost := map[string]int{"in GET 0 ambiguous-loss": 4, "in POST 0 ambiguous-loss": 1}
	for name, test := range map[string]struct {
		filter, snap, remedy string
		want                 map[string]int
	}{
		"whole":             {filter: "port", snap: "0", want: complete},
		"short snap length": {filter: "port", snap: "96", remedy: "tcpdump -s 0", want: lost},
		"one direction":     {filter: "dst port", snap: "0", remedy: "not by 'src port' or 'dst port'", want: lost},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(handler)
			replayTarget := httptest.NewServer(handler)
			defer server.Close()
			defer replayTarget.Close()
			file := tcpdump(t, server, test.filter, test.snap, func() {
				for i := range 4 {
					sendWithSecret(t, server.Client(), http.MethodGet, fmt.Sprint(server.URL, "/", i), "")
				}
				sendWithSecret(t, server.Client(), http.MethodPost, server.URL+"/up", strings.Repeat("x", 300_000))
				server.CloseClientConnections()
			})
			d := newPacketDir(t)
			cmd := d.command("import", "-")
			cmd.Stdin = bytes.NewReader(file)
			out, err := cmd.CombinedOutput()
			if err != nil || !strings.Contains(string(out), test.remedy) || !strings.Contains(string(out), "cut off") {
				t.Fatalf("%v\n%s", err, out)
			}
			d.expect(test.want)
			d.expectNoSecret()
			replay := append(replayArgs("latest", replayTarget.URL), "--allow-write")
			if test.remedy != "" {
				d.run(outcome.ExitInconclusive, replay...)
			} else if out := d.run(outcome.ExitOK, replay...); !strings.Contains(out, "5 passed") {
				t.Error(out)
			}
		})
	}
}

func TestALostRequestIsNotAServiceAndCannotBeFilteredOut(t *testing.T) {
	t.Parallel()
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusNoContent)
	}))
	defer target.Close()
	const response = " 1700000000000000001 0\nHTTP/1.1 204 No Content\r\n\r\n\n🐵🙈🙉\n"
	d := newPacketDir(t)
	file := "2 lost" + response +
		"1 a 1700000000000000000 0\nGET /a HTTP/1.1\r\nHost: shop\r\n\r\n\n🐵🙈🙉\n2 a" + response
	if err := os.WriteFile(filepath.Join(d.dir, "log.gor"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	d.run(outcome.ExitOK, "import", "log.gor")
	for _, choice := range [][]string{nil, {"--service", "http://shop"}, {"--method", "GET"}} {
		args := append(replayArgs("latest", target.URL), choice...)
		out := d.run(outcome.ExitInconclusive, args...)
		if !strings.Contains(out, "1 passed, 0 failed, 1 inconclusive") {
			t.Errorf("%q: %s", choice, out)
		}
	}
}

func TestPacketScripts(t *testing.T) {
	runScripts(t, "testdata/packets", scriptCommands{"captures": writeCaptures})
}

// writeCaptures writes a service's traffic, with one outbound call and one TLS connection, in several forms.
func writeCaptures(ts *testscript.TestScript, _ bool, _ []string) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	request := "GET /cart HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer " + packetSecret + "\r\n\r\n"
	var c packettest.Capture
	in := c.Dial("10.0.0.1:50000", "10.0.0.2:8080", 1, 1)
	in.Send(proto.Client, request)
	c.Dial("10.0.0.2:50001", "10.0.0.3:9000", 1, 1).Exchange("GET /price HTTP/1.1\r\nHost: prices\r\n\r\n", ok)
	in.Send(proto.Server, ok)
	c.Dial("10.0.0.2:50002", "10.0.0.4:443", 1, 1).Send(proto.Client, "\x16\x03\x01\x00\x01x")

	medium := packettest.Medium{Link: packet.Cooked2}
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(packettest.Pcapng(c.Packets, medium))
	ts.Check(errors.Join(err, w.Close()))
	for name, data := range map[string][]byte{
		"plain.har": medium.Pcap(c.Packets, 1<<16), // the format is not taken from the name
		"zipped":    zipped.Bytes(),
		"cut.gz":    zipped.Bytes()[:zipped.Len()-4],
		"wrong.gz":  append(bytes.Clone(zipped.Bytes()[:zipped.Len()-8]), "checksum"...),
		"quiet":     medium.Pcap(c.Packets[:3], 1<<16),
		"log.gor": []byte("1 ab 1700000000000000000 0\n" + request + "\n🐵🙈🙉\n" +
			"2 ab 1700000000000000001 0\n" + ok + "\n🐵🙈🙉\n"),
	} {
		ts.Check(os.WriteFile(ts.MkAbs(name), data, 0o600))
	}
}
