package catalog

import (
	"crypto/sha256"
	"errors"
	"hash"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/redact"
)

const flushSize = 256 << 10

// attachFrom is the size from which a part such as a body becomes an attachment. Each
// costs two syncs, which smaller responses could not afford under load. Tests lower it.
var attachFrom = 1 << 20

// appender appends operations to a recording's file. After the first failure it stores nothing more, so the file always
// holds a prefix of the operations that it was given.
type appender struct {
	path     string
	file     *liveFile
	size     atomic.Int64 // a rewrite reads it
	hash     hash.Hash
	summary  recording.Summary // of what is in the file
	failure  error
	warnings []string
	sweeper  sweeper
	signers  *signers

	encoder  recording.Encoder
	buf      []byte       // lines that have not been written yet
	buffered []bufferedOp // one for each of those lines
}

// A liveFile is a recording's file, which one goroutine writes and may replace while another syncs it.
type liveFile struct {
	*durable.File
	replacing sync.RWMutex
}

// Sync may be called from any goroutine.
func (f *liveFile) Sync() error {
	f.replacing.RLock()
	defer f.replacing.RUnlock()
	return f.File.Sync()
}

// reopen closes the file, calls replace, and opens the file that then has its name. After an error every write fails.
func (f *liveFile) reopen(replace func()) error {
	f.replacing.Lock()
	defer f.replacing.Unlock()
	_ = f.Close() // the caller has synced it
	replace()
	file, err := durable.OpenFile(f.Name(), os.O_WRONLY)
	if err == nil {
		f.File = file
	}
	return err
}

type bufferedOp struct {
	direction recording.Direction
	state     recording.State
	statement bool
}

func newAppender(file *durable.File, header []byte, signers *signers) *appender {
	a := &appender{path: file.Name(), file: &liveFile{File: file}, hash: sha256.New(), signers: signers}
	a.size.Store(int64(len(header)))
	a.sweeper = sweeper{out: a, waiting: new(redact.Sweep)}
	a.encoder = recording.Encoder{AttachFrom: attachFrom, Attach: a.attach}
	a.hash.Write(header)
	return a
}

// add numbers op and buffers its line. It must have been redacted.
func (a *appender) add(op *recording.Operation) {
	if a.failure != nil {
		a.summary.Lost++
		return
	}
	op.Seq = a.summary.Operations() + len(a.buffered) + 1
	buf, err := a.encoder.Append(a.buf, op)
	if err != nil {
		a.reject(err)
		return
	}
	a.buf = append(buf, '\n')
	a.buffered = append(a.buffered, bufferedOp{op.Direction, op.State, op.IsStatement()})
	if len(a.buf) >= flushSize {
		a.flush()
	}
}

// reject counts an operation that cannot be stored as lost, after writing those that came before it.
func (a *appender) reject(why error) {
	a.flush()
	a.fail(why)
	a.summary.Lost++
}

func (a *appender) attach(sum recording.Digest, data []byte) error {
	if a.sweeper.attached != nil {
		a.sweeper.attached[sum.String()] = true
	}
	return attach(a.path, sum, data)
}

// attach stores an attachment of the recording in the given file.
func attach(file string, sum recording.Digest, data []byte) error {
	dir := recording.AttachmentsDir(file)
	path := recording.AttachmentPath(file, sum)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if _, err := os.Stat(dir); err != nil {
		if err := durable.MkdirAll(dir); err != nil {
			return err
		}
		// Git on Windows would otherwise change line ends, and so hashes.
		if err := durable.WriteFile(filepath.Join(dir, ".gitattributes"), []byte("* -text\n")); err != nil {
			return err
		}
	}
	return durable.WriteFile(path, data)
}

// flush writes the buffered lines. It is called at least once a tick, which is what moves the sweeper on.
func (a *appender) flush() {
	a.writeBuffered()
	a.sweeper.advance()
}

func (a *appender) writeBuffered() {
	if len(a.buf) == 0 {
		return
	}
	if err := a.write(a.buf); err != nil {
		a.fail(err)
		a.summary.Lost += len(a.buffered)
	} else {
		for _, t := range a.buffered {
			a.summary.Add(t.direction, t.state, t.statement)
		}
	}
	a.buf = a.buf[:0]
	a.buffered = a.buffered[:0]
}

func (a *appender) fail(err error) {
	if a.failure == nil {
		a.failure = err
	}
}

// write appends whole lines, and after a failed write truncates the file to its previous size.
func (a *appender) write(lines []byte) error {
	if _, err := a.file.WriteAt(lines, a.size.Load()); err != nil {
		return errors.Join(err, a.file.Truncate(a.size.Load()))
	}
	a.size.Add(int64(len(lines)))
	a.hash.Write(lines)
	return nil
}

// end syncs the operations, and only then writes and syncs the summary line, which says that they are all there.
func (a *appender) end() error {
	last, err := a.summary.Line()
	if err != nil {
		return err
	}
	// A failed write may have left bytes that could not be truncated at the time.
	if err := a.file.Truncate(a.size.Load()); err != nil {
		return err
	}
	if err := a.file.Sync(); err != nil {
		return err
	}
	if err := a.write(last); err != nil {
		return err
	}
	return a.file.Sync()
}
