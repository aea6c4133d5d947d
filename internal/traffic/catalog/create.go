package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/protocols"
	"github.com/reprise/reprise/internal/traffic/snapshot"
)

// Options describe a new recording.
type Options struct {
	Name   string // if empty, one is generated
	Header recording.Header
	// Overwrite replaces a recording of the same name once this one has finished with no loss and with something to
	// replay. Until then the old one is kept, with its id added to its name.
	Overwrite bool
	// Snapshots are taken before Create returns.
	Snapshots []snapshot.Source
	// StallTimeout is how long Add waits for a disk that has stopped before it counts operations as lost. Zero means no
	// limit.
	StallTimeout time.Duration
	// OnFailure, if set, is called once, as soon as operations begin to be lost.
	OnFailure func(error)
}

// Create starts a recording, whose header is durable when it returns. The
// caller ends it with [Writer.Finish] or [Writer.Discard].
func (c Catalog) Create(opts Options) (*Writer, error) {
	return c.CreateContext(context.Background(), opts)
}

// CreateContext is [Catalog.Create] with a context that can interrupt the snapshots.
func (c Catalog) CreateContext(ctx context.Context, opts Options) (*Writer, error) {
	opts.Header.ID = recording.NewID()
	opts.Header.Created = time.Now().UTC()
	name := cmp.Or(opts.Name, defaultName(opts.Header))
	if err := CheckName(name); err != nil {
		return nil, err
	}
	key, keyWarning, err := keyForRecording()
	if err != nil {
		return nil, err
	}
	if keyWarning != "" && len(opts.Snapshots) > 0 {
		return nil, fmt.Errorf("a snapshot is encrypted under your key, and there is nowhere to keep one\nhint: set %s",
			secret.KeyVariable)
	}
	keyring := key.Keyring(opts.Header.ID)
	opts.Header.KeyID = keyring.KeyID()
	opts.Header.FirstFormat = false
	redaction := redactOptions(opts.Header.Redaction)
	redaction.Keyring = keyring
	signers := new(signers)
	redaction.Signers = signers
	redactor, err := redact.New(redaction)
	if err != nil {
		return nil, err
	}
	// Open the audit log now, so that a problem with it is reported before the recording and not after.
	log, err := c.OpenAudit(context.Background())
	if err == nil {
		err = log.Close()
	}
	if err != nil {
		return nil, err
	}
	dir := &directory{catalog: c, name: name, path: c.dirOf(name)}
	if err := dir.reserve(opts.Overwrite); err != nil {
		return nil, err
	}
	warnings, err := dir.takeSnapshots(ctx, opts.Snapshots, keyring, &opts.Header)
	if err != nil {
		return nil, errors.Join(err, dir.abandon())
	}
	first, err := opts.Header.Line()
	if err != nil {
		return nil, errors.Join(err, dir.abandon())
	}
	file, err := dir.create(first)
	if err != nil {
		return nil, err
	}
	if err := dir.logStart(opts.Header.ID); err != nil {
		return nil, errors.Join(err, file.Close(), dir.abandon())
	}
	out := newAppender(file, first, signers)
	out.warnings = append(out.warnings, warnings...)
	if keyWarning != "" {
		out.warnings = append(out.warnings, keyWarning)
	}
	return newWriter(opts, dir, redactor, out), nil
}

func defaultName(h recording.Header) string {
	return h.Created.Local().Format(time.DateOnly) + "-" + h.ID[:6]
}

// NewRedactor returns a redactor that applies a recording's settings to the messages of any protocol. It takes the
// secrets that the settings name from this process's environment: see [recording.Redaction.Unset].
func NewRedactor(settings recording.Redaction) (*redact.Redactor, error) {
	return redact.New(redactOptions(settings))
}

func redactOptions(settings recording.Redaction) redact.Options {
	rules := redact.ForRecording
	if settings.FirstFormat {
		rules = redact.ForFirstFormat
	}
	return redact.Options{
		Rules:      rules,
		Paths:      settings.Paths,
		Keep:       settings.Keep,
		Roots:      protocols.All.Roots(),
		Secrets:    settings.Secrets(),
		MaxDecoded: settings.MaxBody,
	}
}

// directory holds the files of a recording that is being written.
type directory struct {
	catalog  Catalog
	name     string
	path     string
	lock     *flock.Flock
	replaced string      // where the recording that had this name is now
	started  *nameRecord // set if the audit log has a record of this recording's start
}

func (d *directory) file() string { return filepath.Join(d.path, recording.FileName) }

// reserve locks the name.
func (d *directory) reserve(overwrite bool) error {
	if err := d.freeName(overwrite); err != nil {
		return err
	}
	if err := durable.MkdirAll(d.path); err != nil {
		return errors.Join(err, d.abandon())
	}
	d.lock = flock.New(filepath.Join(d.path, lockName), flock.SetPermissions(0o600))
	locked, err := d.lock.TryLock()
	if err != nil {
		return errors.Join(err, d.abandon())
	}
	if !locked {
		return d.inUse()
	}
	if _, err := os.Lstat(d.file()); err == nil { // another recorder has come and gone
		return errors.Join(d.inUse(), d.lock.Close())
	}
	return nil
}

// create creates the recording's file with its header.
func (d *directory) create(header []byte) (*durable.File, error) {
	err := durable.WriteNew(d.file(), header)
	if errors.Is(err, fs.ErrExist) {
		return nil, errors.Join(d.inUse(), d.lock.Close())
	}
	if err != nil {
		return nil, errors.Join(err, d.abandon())
	}
	file, err := durable.OpenFile(d.file(), os.O_WRONLY)
	if err != nil {
		return nil, errors.Join(err, d.abandon())
	}
	return file, nil
}

// freeName renames an existing recording of the same name, or fails if it may not be overwritten.
func (d *directory) freeName(overwrite bool) error {
	_, err := os.Lstat(d.file())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case running(d.path):
		return fmt.Errorf("%w, and it is still being recorded", d.inUse())
	case !overwrite:
		return d.inUse()
	}
	return d.moveAside()
}

func (d *directory) inUse() error {
	return fmt.Errorf("%w: there is already a recording %q in %s", ErrExists, d.name, d.catalog.Dir)
}

func (d *directory) moveAside() error {
	id := recording.NewID()
	if old, err := d.catalog.openByName(d.name); err == nil {
		id = old.ID
		_ = old.Close() // nothing was written
	}
	to := d.catalog.dirOf(d.name + "." + id)
	if err := durable.Rename(d.path, to); err != nil {
		return err
	}
	d.replaced = to
	return nil
}

// release unlocks the name. A lock file left behind does no harm.
func (d *directory) release() {
	if d.lock != nil {
		_ = d.lock.Close()
		_ = os.Remove(d.lock.Path())
	}
}

// abandon removes the new recording and gives the old one its name back.
func (d *directory) abandon() error {
	var err error
	if d.lock != nil && d.lock.Locked() {
		err = errors.Join(
			os.RemoveAll(d.file()),
			os.RemoveAll(recording.AttachmentsDir(d.file())),
			os.RemoveAll(recording.SnapshotsDir(d.file())),
		)
	}
	d.release()
	_ = os.Remove(d.path) // fails if it holds something that is not ours
	if err == nil && d.replaced != "" {
		err = durable.Rename(d.replaced, d.path)
	}
	return errors.Join(err, d.logDiscard())
}

// removeReplaced removes the recording that has been overwritten: its file first,
// so that a crash cannot leave it without its attachments.
func (d *directory) removeReplaced() error {
	if d.replaced == "" {
		return nil
	}
	if err := durable.Remove(filepath.Join(d.replaced, recording.FileName)); err != nil {
		return err
	}
	return os.RemoveAll(d.replaced)
}
