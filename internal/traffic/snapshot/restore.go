package snapshot

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
)

// A Replay says for which copy snapshots are restored.
type Replay struct {
	Keyring  *secret.Keyring
	Command  []string
	Writable []string // resolved
	// KeepOwners gives each file its recorded user and group. Otherwise they are ours, as the copy's are.
	KeepOwners bool
}

// A Placement is where a recording's snapshots go on this machine.
type Placement struct {
	// Replaced has every path whose real state the copy must not see.
	Replaced []string

	rec    *recording.Recording
	replay Replay
	places []place
}

type place struct {
	recording.Snapshot
	at string
	// linkFrom is where the snapshot was taken, if it has moved. A service may be set up with that absolute path.
	linkFrom string
}

// Place decides where each snapshot goes. It follows the links in their paths, and reads no file of the service.
func Place(rec *recording.Recording, replay Replay) (*Placement, error) {
	if len(rec.Snapshots) > maxSnapshots {
		return nil, fmt.Errorf("the recording has %d snapshots, and the most is %d", len(rec.Snapshots), maxSnapshots)
	}
	p := &Placement{rec: rec, replay: replay}
	for _, s := range rec.Snapshots {
		at, err := locate(s.Path)
		if err != nil {
			return nil, err
		}
		if err := checkHoldsNoProgram(s.Path, at, replay.Command); err != nil {
			return nil, err
		}
		for _, replaced := range replacedBy(s, at) {
			if overlay.WithinAny(replaced, replay.Writable) {
				return nil, fmt.Errorf("%q begins from its snapshot, so it cannot be in a writable path", s.Path)
			}
			if p.overlaps(replaced) {
				return nil, fmt.Errorf("%q and another of the recording's snapshots both lead to %q here", s.Path, replaced)
			}
			p.Replaced = append(p.Replaced, replaced)
		}
		p.places = append(p.places, place{Snapshot: s, at: at})
	}
	for i := range p.places {
		p.linkOrigin(&p.places[i])
	}
	return p, nil
}

func replacedBy(s recording.Snapshot, at string) []string {
	paths := []string{at}
	if !s.Directory {
		for _, ending := range sidecars {
			paths = append(paths, at+ending)
		}
	}
	return paths
}

func (p *Placement) overlaps(path string) bool {
	return slices.ContainsFunc(p.Replaced, func(other string) bool {
		return overlay.Within(path, other) || overlay.Within(other, path)
	})
}

// linkOrigin leaves the old path alone if this replay needs what is there now.
func (p *Placement) linkOrigin(s *place) {
	origin, err := locate(s.Origin)
	if err != nil || p.overlaps(origin) || overlay.WithinAny(origin, p.replay.Writable) {
		return
	}
	dir, err := overlay.Resolve(".")
	if err != nil || overlay.Within(dir, origin) || checkHoldsNoProgram(s.Path, origin, p.replay.Command) != nil {
		return
	}
	s.linkFrom = origin
	p.Replaced = append(p.Replaced, origin)
}

// Restore writes the snapshots below stage, which stands for the root directory and must be empty. Whatever an archive
// holds, it writes only at the Replaced paths.
func (p *Placement) Restore(ctx context.Context, stage *os.Root) error {
	for _, s := range p.places {
		if err := p.restore(ctx, stage, s); err != nil {
			return fmt.Errorf("restore the snapshot of %q: %w", s.Path, err)
		}
	}
	return nil
}

func (p *Placement) restore(ctx context.Context, stage *os.Root, s place) error {
	file, err := p.rec.OpenSnapshot(s.Snapshot)
	if err != nil {
		return err
	}
	defer file.Close()
	identity, err := age.NewScryptIdentity(passphrase(p.replay.Keyring, s.Snapshot))
	if err != nil {
		return err
	}
	identity.SetMaxWorkFactor(workFactor)
	decrypted, err := age.Decrypt(file, identity)
	if err != nil {
		return fmt.Errorf("%w: it was not encrypted for this recording and path", recording.ErrDamaged)
	}
	archive, err := zstd.NewReader(cancelable{ctx, decrypted},
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return err
	}
	defer archive.Close()
	x := extractor{stage: stage, place: s, keepOwners: p.replay.KeepOwners}
	if err := x.extract(tar.NewReader(archive)); err != nil {
		return err
	}
	// Only the end of the stream shows that nothing was cut off.
	if _, err := io.Copy(io.Discard, archive); err != nil || s.linkFrom == "" {
		return err
	}
	if err := stage.MkdirAll("."+filepath.Dir(s.linkFrom), 0o755); err != nil {
		return err
	}
	return stage.Symlink(s.at, "."+s.linkFrom)
}

type cancelable struct {
	ctx context.Context
	io.Reader
}

func (c cancelable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(p)
}

type extractor struct {
	stage      *os.Root
	place      place
	keepOwners bool
	// open has the directories from the root to the last entry. An entry must be in one of them, so it cannot lie
	// behind a link. Each gets its mode and time once it is full.
	open []*tar.Header
}

func (x *extractor) extract(archive *tar.Reader) error {
	if err := x.stage.MkdirAll("."+filepath.Dir(x.place.at), 0o755); err != nil {
		return err
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return x.closeUpTo("")
		}
		if err == nil {
			err = x.closeUpTo(path.Dir(header.Name))
		}
		if err == nil {
			err = x.add(header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func (x *extractor) closeUpTo(dir string) error {
	for len(x.open) > 0 && x.open[len(x.open)-1].Name != dir {
		if err := x.setAttributes(x.open[len(x.open)-1]); err != nil {
			return err
		}
		x.open = x.open[:len(x.open)-1]
	}
	return nil
}

func (x *extractor) target(header *tar.Header) string {
	return "." + x.place.at + strings.TrimPrefix(header.Name, rootName)
}

func (x *extractor) allows(header *tar.Header) bool {
	ending, named := strings.CutPrefix(header.Name, rootName)
	switch {
	case !named || path.Clean(header.Name) != header.Name:
		return false
	case len(x.open) > 0:
		return true
	case x.place.Directory:
		return ending == "" && header.Typeflag == tar.TypeDir
	}
	return (ending == "" || slices.Contains(sidecars, ending)) && header.Typeflag == tar.TypeReg
}

func (x *extractor) add(header *tar.Header, content io.Reader) (err error) {
	target := x.target(header)
	switch {
	case !x.allows(header):
		return fmt.Errorf("%w: its entry %.200q is out of place", recording.ErrDamaged, header.Name)
	case header.Typeflag == tar.TypeDir:
		x.open = append(x.open, header)
		return x.stage.Mkdir(target, 0o700)
	case header.Typeflag == tar.TypeSymlink:
		err = x.stage.Symlink(header.Linkname, target)
	case header.Typeflag == tar.TypeReg:
		err = x.writeFile(target, content)
	default:
		err = fmt.Errorf("%w: its entry %.200q is of an unknown kind", recording.ErrDamaged, header.Name)
	}
	if err != nil {
		return err
	}
	return x.setAttributes(header)
}

func (x *extractor) writeFile(target string, content io.Reader) error {
	f, err := x.stage.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	size, err := io.Copy(sparseWriter{f}, content)
	return errors.Join(err, f.Truncate(size), f.Close())
}

// A sparseWriter skips what is all zeros, so that a file that was allocated in advance takes little memory.
type sparseWriter struct{ file *os.File }

func (w sparseWriter) Write(p []byte) (int, error) {
	if slices.ContainsFunc(p, func(b byte) bool { return b != 0 }) {
		return w.file.Write(p)
	}
	_, err := w.file.Seek(int64(len(p)), io.SeekCurrent)
	return len(p), err
}

func (x *extractor) setAttributes(header *tar.Header) error {
	target := x.target(header)
	if x.keepOwners {
		if err := x.stage.Lchown(target, header.Uid, header.Gid); err != nil {
			return err
		}
	}
	if header.Typeflag == tar.TypeSymlink {
		return nil
	}
	const kept = fs.ModePerm | fs.ModeSticky | fs.ModeSetgid | fs.ModeSetuid
	return errors.Join(
		x.stage.Chtimes(target, time.Time{}, header.ModTime),
		x.stage.Chmod(target, header.FileInfo().Mode()&kept),
	)
}
