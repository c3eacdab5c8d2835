package state

import (
	"errors"
	"io/fs"
	"path/filepath"

	"nodegate/internal/hostfs"
)

// JoinConfig is the stored copy of a join's own config file. A reboot deletes the original file, and a reset leaves it
// behind.
type JoinConfig struct {
	// Join is the join that Content belongs to. Both are empty once the host has been reset.
	Join    string `json:"join,omitempty"`
	Content []byte `json:"content,omitempty"`
	// Stamp identifies the file as that join found it.
	Stamp string `json:"stamp,omitempty"`
	// RetryCluster identifies the cluster until the join has succeeded.
	RetryCluster string `json:"retryCluster,omitempty"`
}

// JoinConfigFile is where a JoinConfig is stored.
type JoinConfigFile string

// JoinConfigIn returns the JoinConfigFile of a state directory.
func JoinConfigIn(dir string) JoinConfigFile {
	return JoinConfigFile(filepath.Join(dir, "join-config.json"))
}

// Read returns the zero value if the file is absent or damaged. It returns an error only if the user may not read the file.
func (f JoinConfigFile) Read() (JoinConfig, error) {
	content, err := hostfs.Read(string(f))
	if !errors.Is(err, fs.ErrPermission) {
		err = nil
	}
	kept, _ := decode[JoinConfig](content)
	return kept, err
}

// Write replaces the file, and waits for the disk: after a loss of power this is the only copy.
func (f JoinConfigFile) Write(kept JoinConfig) error {
	content, err := encode(kept)
	if err != nil {
		return err
	}
	return hostfs.Save(string(f), content, 0o600) // a URL in it may have a password
}
