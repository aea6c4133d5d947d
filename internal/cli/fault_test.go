package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/reprise/reprise"
	"github.com/reprise/reprise/ledger"
)

// crashDir is a directory in which the real command records runs.
type crashDir struct {
	t   *testing.T
	dir string

	mu           sync.Mutex
	acknowledged []ledger.Position
}

func newCrashDir(t *testing.T, dir string) *crashDir {
	const header = "Rule:\n  id: t.rule\n  version: 1.0.0\nPermissions:\n  Write files\ninputs:\n  name\n"
	for name, text := range map[string]string{
		"pure.dvl":  header + "Respond with name\n",
		"write.dvl": header + "Append name to file \"effects.txt\"\nRespond with name\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return &crashDir{t: t, dir: dir}
}

// command runs a rule once, or on as many inputs as are asked for. Each has a name of its own.
func (s *crashDir) command(rule, name string, inputs int) *exec.Cmd {
	cmd := exec.Command("reprise", "run", rule, "--json", "--salted=false",
		"--audit-log", "audit.jsonl", "--journal", "journal", "--input", "-")
	var text bytes.Buffer
	for i := range inputs {
		fmt.Fprintf(&text, "{\"name\":\"%s-%d;\"}\n", name, i)
	}
	if inputs > 1 {
		cmd.Args[len(cmd.Args)-2] = "--inputs"
	}
	cmd.Dir = s.dir
	cmd.Stdin = &text
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

var (
	answeredLine = regexp.MustCompile(`"line":(\d+)[,}]`)
	answeredHash = regexp.MustCompile(`[0-9a-f]{64}`)
)

// note records what a command acknowledged, and returns how many runs that is.
func (s *crashDir) note(stdout []byte) (answers int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for answer := range bytes.Lines(stdout) {
		line := answeredLine.FindSubmatch(answer)
		hash := answeredHash.Find(answer)
		if line != nil && hash != nil {
			var at ledger.Position
			at.Line, _ = strconv.ParseInt(string(line[1]), 10, 64) // the patterns admit nothing else
			at.Hash, _ = ledger.ParseDigest(string(hash))
			s.acknowledged = append(s.acknowledged, at)
			answers++
		}
	}
	return answers
}

// audit checks that nothing acknowledged is lost, that every record replays, and that no effect went unreported.
func (s *crashDir) audit() reprise.Verification {
	t := s.t
	ctx := s.t.Context()
	if out, err := s.command("write.dvl", "last", 1).CombinedOutput(); err != nil || s.note(out) != 1 {
		t.Fatalf("the next run: %v: %s", err, out)
	}
	log, err := ledger.OpenFile(ctx, filepath.Join(s.dir, "audit.jsonl"), ledger.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	store, err := ledger.OpenDir(ctx, filepath.Join(s.dir, "journal"), ledger.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	found, err := reprise.Verify(ctx, log, reprise.VerifyOptions{Journal: store})
	if err != nil || found.Torn != 0 {
		t.Fatalf("%+v: %v", found.Summary, err)
	}
	replayed, err := reprise.Replay(ctx, log, store, reprise.ReplayOptions{})
	if err != nil || replayed.Counts.Passed != found.Records {
		t.Errorf("of %d records: %+v, %v", found.Records, replayed.Counts, err)
	}
	positions := map[ledger.Position]bool{}
	inputs := map[ledger.Digest]bool{}
	_, err = log.Scan(ctx, ledger.ScanOptions{}, func(records []ledger.Record) error {
		for i := range records {
			input, _ := records[i].Digest("input_sha256")
			positions[records[i].Position] = true
			inputs[input] = true
		}
		return nil
	})
	for _, at := range s.acknowledged {
		if !positions[at] {
			t.Fatalf("line %d was acknowledged and is lost (%v)", at.Line, err)
		}
	}
	for _, u := range found.Unrecorded {
		inputs[u.Input] = true
	}
	effects, err := os.ReadFile(filepath.Join(s.dir, "effects.txt"))
	if err != nil {
		t.Fatal(err)
	}
	for name := range strings.SplitAfterSeq(string(effects), ";") {
		if strings.HasSuffix(name, ";") && !inputs[ledger.Sum([]byte(`{"name":"`+name+`"}`))] {
			t.Errorf("the run %s wrote, and has neither a record nor a marker", name)
		}
	}
	return found
}

// startReading returns once a command reads its input, so that no kill is wasted on its start-up.
func startReading(cmd *exec.Cmd) error {
	input := cmd.Stdin
	cmd.Stdin = nil
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	const moreThanAPipeHolds = 80 << 10
	first := make([]byte, 1)
	_, _ = input.Read(first) // it is in memory
	padding := strings.NewReader(strings.Repeat(" ", moreThanAPipeHolds))
	_, err = io.Copy(pipe, io.MultiReader(bytes.NewReader(first), padding, input))
	return errors.Join(err, pipe.Close())
}

func TestKilledRuns(t *testing.T) {
	t.Parallel()
	const writers, kills = 4, 200
	s := newCrashDir(t, t.TempDir())
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(8, uint64(w)))
			rule := []string{"pure.dvl", "write.dvl"}[w%2]
			inputs := []int{1, 1, 200, 5}[w]
			// The wait follows the machine's speed, so that kills land around the time that a run takes.
			wait := 10 * time.Millisecond
			for n, killed := 0, 0; killed < kills/writers; n++ {
				cmd := s.command(rule, fmt.Sprint(w, "-", n), inputs)
				var stdout, stderr bytes.Buffer
				cmd.Stdout = &stdout
				cmd.Stderr = &stderr
				if err := startReading(cmd); err != nil {
					t.Error(err)
					return
				}
				delay := wait/2 + time.Duration(random.Int64N(int64(wait)))
				timer := time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
				err := cmd.Wait()
				onTime := timer.Stop()
				switch answers := s.note(stdout.Bytes()); {
				case err == nil && answers == inputs:
					wait -= wait / 2
				case err == nil || onTime:
					t.Errorf("%d of %d answers: %v: %s", answers, inputs, err, &stderr)
					return
				default:
					killed = killed + 1
					wait = wait + wait/8
				}
			}
		})
	}
	wg.Wait()
	found := s.audit()
	t.Logf("%d acknowledged, %d records, %d markers", len(s.acknowledged), found.Records, len(found.Unrecorded))
	if len(s.acknowledged) < 2 || len(found.Unrecorded) == 0 {
		t.Error("no run finished, or none was killed while running, so the kills showed nothing")
	}
}
