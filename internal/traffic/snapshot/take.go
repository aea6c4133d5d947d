package snapshot

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"github.com/reprise/reprise/internal/durable"
	"github.com/reprise/reprise/internal/recording"
	"github.com/reprise/reprise/internal/secret"
	"github.com/reprise/reprise/internal/traffic/sandbox/overlay"
)

// A Store says where snapshots go.
type Store struct {
	Dir     string
	Keyring *secret.Keyring
	// Skip has the paths to leave out of every snapshot, such as the recordings.
	Skip []string
}

// Take stores a snapshot durably. The warnings say how it may not be what the user meant.
func Take(ctx context.Context, source Source, store Store) (_ recording.Snapshot, warnings []string, err error) {
	a := &archiver{ctx: ctx, snapshot: recording.Snapshot{Path: source.Path}}
	if !filepath.IsAbs(source.Path) {
		a.snapshot.Origin = source.resolved
	}
	for _, path := range store.Skip {
		if resolved, err := overlay.Resolve(path); err == nil {
			a.skip = append(a.skip, resolved)
		}
	}
	if overlay.WithinAny(source.resolved, a.skip) {
		return a.snapshot, nil, fmt.Errorf("%q is reprise's own, and cannot have a snapshot", source.Path)
	}
	if err := a.store(source, store); err != nil {
		return a.snapshot, nil, fmt.Errorf("take a snapshot of %q: %w", source.Path, err)
	}
	if a.entries == 0 {
		warnings = append(warnings, fmt.Sprintf("%q did not exist, so each replay begins without it", source.Path))
	}
	if a.code != "" {
		warnings = append(warnings, fmt.Sprintf("the snapshot of %q holds code, such as %q; "+
			"a replay gets it as it was recorded, so a change to it is not tested", source.Path, a.code))
	}
	return a.snapshot, warnings, nil
}

type archiver struct {
	ctx      context.Context
	out      *tar.Writer
	skip     []string
	snapshot recording.Snapshot
	entries  int
	code     string // the first file that looks like a part of a program
}

func (a *archiver) store(source Source, store Store) error {
	if err := durable.MkdirAll(store.Dir); err != nil {
		return err
	}
	unnamed := filepath.Join(store.Dir, "new")
	file, err := durable.Begin(unnamed)
	if err != nil {
		return err
	}
	defer file.Abort()
	recipient, err := age.NewScryptRecipient(passphrase(store.Keyring, a.snapshot))
	if err != nil {
		return err
	}
	recipient.SetWorkFactor(workFactor)
	hash := sha256.New()
	encrypted, err := age.Encrypt(io.MultiWriter(file, hash), recipient)
	if err != nil {
		return err
	}
	compressed, err := zstd.NewWriter(encrypted,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	a.out = tar.NewWriter(compressed)
	if err := a.addRoot(source.resolved); err != nil {
		return err
	}
	if err := errors.Join(a.out.Close(), compressed.Close(), encrypted.Close()); err != nil {
		return err
	}
	if err := file.Commit(); err != nil {
		return err
	}
	a.snapshot.SHA256 = recording.Digest(hash.Sum(nil)).String()
	return durable.Rename(unnamed, filepath.Join(store.Dir, a.snapshot.SHA256))
}

func (a *archiver) addRoot(root string) error {
	info, err := os.Stat(root)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case info.IsDir():
		a.snapshot.Directory = true
		return a.add(root, rootName, info)
	case !info.Mode().IsRegular():
		return errors.New("it is neither a file nor a directory")
	}
	for _, ending := range append([]string{""}, sidecars...) {
		info, err := os.Stat(root + ending)
		if err == nil && info.Mode().IsRegular() {
			err = a.add(root+ending, rootName+ending, info)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// add archives path under name. It leaves out sockets, pipes and devices, which hold no state.
func (a *archiver) add(path, name string, info fs.FileInfo) (err error) {
	if slices.Contains(a.skip, path) {
		return nil
	}
	var target string
	switch info.Mode().Type() {
	case 0, fs.ModeDir:
	case fs.ModeSymlink:
		if target, err = os.Readlink(path); err != nil {
			return err
		}
	default:
		return nil
	}
	header, err := tar.FileInfoHeader(unnamedOwner{info}, target)
	if err != nil {
		return err
	}
	err = a.out.WriteHeader(&tar.Header{
		Format:   tar.FormatPAX, // which keeps the fraction of a second
		Typeflag: header.Typeflag,
		Name:     name,
		Linkname: target,
		Size:     header.Size,
		Mode:     header.Mode,
		Uid:      header.Uid,
		Gid:      header.Gid,
		ModTime:  header.ModTime,
	})
	a.entries++
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return a.addEntries(path, name)
	case info.Mode().IsRegular():
		return a.addContent(path, info)
	}
	return nil
}

// unnamedOwner spares each file a look-up of its user and group.
type unnamedOwner struct{ fs.FileInfo }

func (unnamedOwner) Uname() (string, error) { return "", nil }
func (unnamedOwner) Gname() (string, error) { return "", nil }

func (a *archiver) addEntries(dir, name string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if a.ctx.Err() != nil {
			return a.ctx.Err()
		}
		info, err := entry.Info()
		if err == nil {
			err = a.add(filepath.Join(dir, entry.Name()), name+"/"+entry.Name(), info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *archiver) addContent(path string, before fs.FileInfo) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	const piece = 16 << 20
	for left := before.Size(); left > 0 && err == nil; left -= piece {
		if _, err = io.CopyN(a.out, f, min(left, piece)); err == nil {
			err = a.ctx.Err()
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	after, err := f.Stat()
	if err != nil {
		return err
	}
	if after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime()) {
		return fmt.Errorf("%s changed while it was read\nhint: stop the program that writes it", path)
	}
	a.snapshot.Files++
	a.snapshot.Bytes += before.Size()
	if a.code == "" && isCode(path, before) {
		a.code = path
	}
	return nil
}
