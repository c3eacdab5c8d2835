package state

import (
	"errors"
	"io/fs"
	"path/filepath"

	"nodegate/internal/hostfs"
)

// JoinConfig is what is remembered of a join's own config file, which a reboot deletes and a reset does not.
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

// JoinConfigIn is that of a state directory.
func JoinConfigIn(dir string) JoinConfigFile {
	return JoinConfigFile(filepath.Join(dir, "join-config.json"))
}

// Read returns the zero value if there is none, or if it is damaged. Its error is for a user who may not read it.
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
