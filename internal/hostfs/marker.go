package hostfs

import "os"

// Marker is a small file as it should be.
type Marker struct {
	Path, Content string
	// Absent says that there should be no such file.
	Absent bool
}

// Keep writes or removes the file, unless it is as it should be already. Only root can read it.
func (m Marker) Keep() error {
	switch old, err := Read(m.Path); {
	case m.Absent && err == nil:
		return os.Remove(m.Path)
	case !m.Absent && (err != nil || string(old) != m.Content):
		return Replace(m.Path, []byte(m.Content), 0o600)
	}
	return nil
}
