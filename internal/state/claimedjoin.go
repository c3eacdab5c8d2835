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
func (f ClaimedJoinFile) Read() string {
	content, _ := hostfs.Read(string(f))
	join, _ := decode[string](content)
	return join
}

// Write replaces the file.
func (f ClaimedJoinFile) Write(join string) error {
	content, err := encode(join)
	if err != nil {
		return err
	}
	return hostfs.Replace(string(f), content, 0o644)
}
