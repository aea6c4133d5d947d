package services

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reprise/reprise/internal/outcome"
	"github.com/reprise/reprise/internal/test/sandboxtest"
)

var (
	rounds = flag.Int("rounds", 1, "replay each unchanged build this many times")
	each   = flag.Bool("each", false, "replay each planted change alone, and not with the others of its build")
	keep   = flag.String("keep", "", "leave each service's files, with its replay.sh, in this `directory`")
	binary = flag.String("reprise", "", "test the binary at this `path`, and build none")
)

const (
	annPassword   = "Tulip-harbour-41!"
	bobPassword   = "granite Owl&ferry 7"
	catPassword   = "Saffron#pier-2268"
	newPassword   = "Meadow.copper.903"
	wrongPassword = "Tulip-harbour-14!"

	minOperations    = 40
	minPercentPassed = 95
	// maxRacingStatements is about 1% of those that Gitea makes.
	maxRacingStatements = 20
	exitMismatch        = 6
)

// A service is a directory of testdata, and how to use it.
type service struct {
	name        string
	source      string   // the directory, if it has another name
	users       []string // the variables that hold the passwords of the users that setup.sh creates
	env         []string
	refusesRoot bool
	snapshot    bool // whether it keeps state in files that it reads back
	// erratic is true if an unchanged build's responses differ now and then, in a way that one calibration can miss.
	erratic bool
	// workersRace is true if its background workers take their jobs in another order now and then, and so make a few other
	// statements.
	workersRace bool
	// cachedByProcess is a table that each of its processes reads only once, so that a replay may read it once more or less.
	cachedByProcess string
	// drive uses the service while it is recorded, and checks that each step worked.
	drive func(*visit)
	// afterRecording stops whatever the service depends on, so that a replay cannot reach it.
	afterRecording func()
	// canary is in a response and is no secret. A search of the recording that misses it would miss a secret too.
	canary string
	// changes has a list for each faulty build. A replay takes seconds, so a build has several changes, none of which
	// can hide or cause another's failure.
	changes [][]change
}

// A change is a regression that a service has when $PLANT lists its name.
type change struct {
	name  string
	route string // the method and route of the request that must fail, as a pattern for path.Match
	// evidence is a regular expression for what that failure must say in its reason, paths or statements.
	evidence string
}

// report is the part of replay's --json output that the tests read.
type report struct {
	Counts  outcome.Counts `json:"counts"`
	Results []result       `json:"results"`
	Hints   []string       `json:"hints"`

	exit   int
	stderr string
}

type result struct {
	Seq     int      `json:"seq"`
	Outcome string   `json:"outcome"`
	Method  string   `json:"method"`
	Route   string   `json:"route"`
	Reason  string   `json:"reason"`
	Paths   []string `json:"paths"`

	Request   string `json:"request"` // the method and route of the request that made a statement
	Statement string `json:"statement"`
	Nearest   struct {
		Statement string `json:"statement"`
	} `json:"nearest"`
}

func TestMain(m *testing.M) {
	// A replay spends much of its time waiting, so all the services run at once unless -parallel says otherwise.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(scratch) // what is left of a temporary directory changes no verdict
	os.Exit(code)
}

// prove records a service, calibrates, and replays the unchanged build and each changed one.
func prove(t *testing.T, s service) {
	sandboxtest.Need(t)
	w := newWorkspace(t, s)
	v := w.record(t)
	if s.afterRecording != nil {
		s.afterRecording()
	}
	unchanged := func(t *testing.T, flags ...string) {
		r := w.replay(t, "", flags...)
		if r.exit != 0 && !s.tolerates(r) || r.Counts.Passed*100 < int64(v.operations)*minPercentPassed {
			t.Errorf("want exit 0, and %d%% of %d operations passed; got %s", minPercentPassed, v.operations, r)
		}
	}
	t.Run("calibrate", func(t *testing.T) { unchanged(t, "--calibrate") })
	for round := range *rounds {
		t.Run(fmt.Sprint("unchanged-", round+1), func(t *testing.T) { unchanged(t) })
	}
	builds := s.changes
	if *each {
		builds = slices.Collect(slices.Chunk(slices.Concat(builds...), 1))
	}
	for _, build := range builds {
		t.Run("changed-"+names(build), func(t *testing.T) { w.checkFails(t, build) })
	}
	// This comes last because a replay also writes to the data directory.
	t.Run("secrets", func(t *testing.T) {
		checkNoSecretIsStored(t, w.path(".reprise"), v.secrets, s.canary)
	})
}

// tolerates reports whether an unchanged build's report has only the false alarms that the service is known to give.
func (s service) tolerates(r report) bool {
	failedStatements := 0
	for _, one := range r.Results {
		if one.isFailedStatement() {
			failedStatements++
		}
	}
	if s.erratic && (failedStatements == 0 || s.workersRace && failedStatements <= maxRacingStatements) {
		return true
	}
	return s.cachedByProcess != "" && len(r.Results) == 1 &&
		strings.Contains(r.Results[0].Statement, `FROM "`+s.cachedByProcess+`"`)
}

func names(changes []change) string {
	var all []string
	for _, c := range changes {
		all = append(all, c.name)
	}
	return strings.Join(all, ",")
}

// checkFails replays a build with some changes, each of which must have a failure of its own.
func (w *workspace) checkFails(t *testing.T, changes []change) {
	r := w.replay(t, names(changes))
	if r.exit != exitMismatch {
		t.Errorf("want exit %d", exitMismatch)
	}
	for _, c := range changes {
		if !slices.ContainsFunc(r.Results, c.isShownBy) {
			t.Errorf("%s: want a failure on %s that says %q", c.name, c.route, c.evidence)
		}
	}
	if t.Failed() {
		t.Logf("got %s", r)
	}
}

func (c change) isShownBy(r result) bool {
	matches, _ := path.Match(c.route, r.title()) // a bad pattern matches nothing, which fails the test
	return matches && r.Outcome == "failed" && regexp.MustCompile(c.evidence).MatchString(r.says())
}

func (r result) isFailedStatement() bool { return r.Outcome == "failed" && r.Statement != "" }

func (r result) title() string { return cmp.Or(r.Request, r.Method+" "+r.Route) }

func (r result) says() string {
	return strings.Join(slices.Concat([]string{r.Reason}, r.Paths, []string{r.Statement, r.Nearest.Statement}), " ")
}

// replay replays the recording, with the planted changes that plant lists.
func (w *workspace) replay(t *testing.T, plant string, flags ...string) report {
	t.Helper()
	var stderr strings.Builder
	cmd := w.command(t, w.path("replay.sh"), append(flags, "--json")...)
	cmd.Env = append(cmd.Env, "PLANT="+plant)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	r := report{exit: cmd.ProcessState.ExitCode(), stderr: stderr.String()}
	if json.Unmarshal(stdout, &r) != nil {
		t.Fatalf("the replay printed no report (%v):\n%s%s", err, stdout, r.stderr)
	}
	if r.Counts == (outcome.Counts{}) {
		t.Fatalf("nothing was replayed: %s", r)
	}
	t.Logf("exit %d, %+v", r.exit, r.Counts)
	return r
}

func (r report) String() string {
	const shown = 40
	lines := []string{fmt.Sprintf("exit %d with %d results that did not pass", r.exit, len(r.Results))}
	for _, one := range r.Results[:min(len(r.Results), shown)] {
		lines = append(lines, fmt.Sprintf("#%d %s %s: %.400s", one.Seq, one.Outcome, one.title(), one.says()))
	}
	return strings.Join(slices.Concat(lines, r.Hints, []string{r.stderr}), "\n")
}
