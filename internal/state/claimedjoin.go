package state

import (
	"path/filepath"

	"nodegate/internal/hostfs"
)

// ClaimedJoinFile names the latest join that was made for a Machine. After a reboot, only this file tells such a join from
// a join that was made by hand.
type ClaimedJoinFile string

// ClaimedJoinIn returns the ClaimedJoinFile of a state directory.
func ClaimedJoinIn(dir string) ClaimedJoinFile {
	return ClaimedJoinFile(filepath.Join(dir, "claimed-join.json"))
}

// Read is empty if no join is on record.
func (f ClaimedJoinFile) Read() string { return readFile[string](string(f)) }

// Marker is the file for that join.
func (f ClaimedJoinFile) Marker(join string) hostfs.Marker {
	content, _ := encode(join) // a string always encodes
	return hostfs.Marker{Path: string(f), Content: string(content)}
}
