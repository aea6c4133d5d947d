package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reprise/reprise/internal/lang/bytecode"
	"github.com/reprise/reprise/internal/lang/fileaccess"
)

// A resolvedPath is a permitted path, with its links and ".." resolved.
type resolvedPath struct {
	written string // as the rule gave it
	path    string
	root    string // a directory above it that the permission covers, or else its own
}

// resolve follows the links in a path, as far as the path exists. It does not clean the path first, because
// "link/.." is the parent of the link's target, not of the link.
func (h *Host) resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = h.Dir + string(filepath.Separator) + path
	}
	const mostLinks = 40
	var missing []string
	for links := 0; ; {
		resolved, err := filepath.EvalSymlinks(path)
		if err == nil {
			slices.Reverse(missing)
			return filepath.Join(resolved, filepath.Join(missing...)), nil
		}
		trimmed := strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator))
		parent, name := filepath.Split(trimmed)
		if parent == "" || name == ".." || links > mostLinks {
			return "", err
		}
		// A dangling link still determines where a write would go.
		target, err := os.Readlink(trimmed)
		if err != nil {
			path = parent
			missing = append(missing, name)
			continue
		}
		links++
		if filepath.IsAbs(target) {
			path = target
		} else {
			path = parent + target
		}
	}
}

// locate resolves a path and checks it against the rule's permissions of one kind.
func (h *Host) locate(written string, kind bytecode.PermissionKind) (resolvedPath, error) {
	path, err := h.resolve(written)
	p := resolvedPath{written: written, path: path, root: filepath.Dir(path)}
	under := func(scope string) bool {
		dir, scopeErr := h.resolve(scope)
		return err == nil && scopeErr == nil && fileaccess.IsWithin(dir, path)
	}
	inScope := func(scope string) bool {
		if dir, _ := h.resolve(scope); under(scope) && dir != path {
			p.root = dir
		}
		return under(scope)
	}
	// Most macOS file systems ignore case, and resolving a path does not normalize it.
	underInAnyCase := func(scope string) bool {
		dir, scopeErr := h.resolve(scope)
		return scopeErr == nil && fileaccess.IsWithin(strings.ToLower(dir), strings.ToLower(path))
	}
	writing := kind == bytecode.MayWrite
	switch {
	case !h.permits.allows(kind, inScope):
		return p, denied("%q is outside the paths that the rule may %s", written, kind)
	case err != nil:
		return p, p.failed("reach", err)
	case fileaccess.IsWithin("/proc", path):
		return p, denied("%q would show the environment of a process", written)
	case writing && len(h.permits.writeBounds) > 0 && !slices.ContainsFunc(h.permits.writeBounds, under):
		return p, denied(`%q is beyond the rule's "No writes outside" boundary`, written)
	case writing && slices.ContainsFunc(h.Protected, underInAnyCase):
		return p, denied("%q is protected: it belongs to the audit trail or the settings", written)
	}
	return p, nil
}

// failed returns an error that names the path as the rule wrote it, and not where it is on this machine.
func (p resolvedPath) failed(verb string, err error) error {
	return failure("Cannot %s %q: %v", verb, p.written, fileaccess.WithoutPath(err))
}
