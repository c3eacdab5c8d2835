package state

import (
	"path/filepath"

	"nodegate/internal/hostfs"
)

// ClaimedJoinFile names the latest join that was made for a Machine. After a reboot nothing else tells that join from one made by hand.
type ClaimedJoinFile string

// ClaimedJoinIn is that of a state directory.
func ClaimedJoinIn(dir string) ClaimedJoinFile {
	return ClaimedJoinFile(filepath.Join(dir, "claimed-join.json"))
}

// Read is empty if there is none.
func (f ClaimedJoinFile) Read() string { return readFile[string](string(f)) }

// Marker is the file for that join.
func (f ClaimedJoinFile) Marker(join string) hostfs.Marker {
	content, _ := encode(join) // a string always encodes
	return hostfs.Marker{Path: string(f), Content: string(content)}
}
