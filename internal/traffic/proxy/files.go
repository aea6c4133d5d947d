package proxy

import "os"

// NewDir makes a temporary directory for the files of [Environment] and [Authority.Trust], which the caller removes.
// They hold nothing secret, and any user may read them, since a service that root starts often switches to another
// user.
func NewDir() (string, error) {
	dir, err := os.MkdirTemp("", "reprise-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// writePublic writes a file that every user can read, whatever the umask.
func writePublic(path string, data []byte) error {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}
