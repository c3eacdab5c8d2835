package state

import (
	"errors"
	"io/fs"
	"path/filepath"

	"nodegate/internal/hostfs"
)

// JoinConfig is the stored copy of a join's own config file. A reboot deletes the original, and a reset leaves it behind.
type JoinConfig struct {
	// Join is the join that Content belongs to. Both are empty once the host has been reset.
	Join    string `json:"join,omitempty"`
	Content []byte `json:"content,omitempty"`
	// Stamp identifies the file as that join found it.
	Stamp string `json:"stamp,omitempty"`
	// RetryCluster identifies the cluster until the join has succeeded.
	RetryCluster string `json:"retryCluster,omitempty"`
}

// JoinConfigFile is where the JoinConfig is stored.
func (s *Store) JoinConfigFile() string { return filepath.Join(s.dir, "join-config.json") }

// JoinConfig is the zero value if the file is absent or damaged. The error is for a user who may not read the file.
func (s *Store) JoinConfig() (JoinConfig, error) {
	content, err := hostfs.Read(s.JoinConfigFile())
	if !errors.Is(err, fs.ErrPermission) {
		err = nil
	}
	kept, _ := decode[JoinConfig](content)
	return kept, err
}

// SaveJoinConfig waits for the disk: after a loss of power this is the only copy.
func (s *Store) SaveJoinConfig(kept JoinConfig) error {
	content, err := encode(kept)
	if err != nil {
		return err
	}
	return hostfs.Save(s.JoinConfigFile(), content, 0o600) // a URL in it may have a password
}

// ClaimedJoin is the latest join that was made for a Machine; empty if there is none.
// After a reboot, nothing else tells such a join from a join that was made by hand.
func (s *Store) ClaimedJoin() string { return readFile[string](s.ClaimedJoinMarker("").Path) }

// ClaimedJoinMarker is the file that names that join.
func (s *Store) ClaimedJoinMarker(join string) hostfs.Marker {
	content, _ := encode(join) // a string always encodes
	return hostfs.Marker{Path: filepath.Join(s.dir, "claimed-join.json"), Content: string(content)}
}
