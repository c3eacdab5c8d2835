package record

import (
	"io/fs"
	"maps"
	"slices"
)

type inode struct{ data, synced []byte }

// memFS is a disk that keeps only what was synced, and whatever part of the rest a crash happens to spare.
type memFS struct {
	names, durable map[string]*inode
	// unsynced holds the directory after each change since its last sync.
	unsynced []map[string]*inode

	steps int
	// At step faultAt, fault is returned; or, if it is nil, the process dies.
	faultAt int
	fault   error
}

type died struct{}

func newMemFS() *memFS { return &memFS{names: map[string]*inode{}, durable: map[string]*inode{}} }

func (m *memFS) step() error {
	if m.steps++; m.steps < m.faultAt || m.faultAt == 0 {
		return nil
	}
	if m.fault == nil {
		panic(died{}) // and again for each deferred call, since a dead process makes none
	}
	if m.steps == m.faultAt {
		return m.fault
	}
	return nil
}

// outcomes lists every state in which a killed process or a power cut can leave the disk.
func (m *memFS) outcomes() []*memFS {
	all := []*memFS{m.copy(m.names, m.durable, m.unsynced, func(i *inode) inode { return *i })}
	for _, names := range append([]map[string]*inode{m.durable}, m.unsynced...) {
		for _, spared := range []func(*inode) []byte{
			func(i *inode) []byte { return i.synced },
			func(i *inode) []byte { return i.data[:max(len(i.synced), len(i.data)/2)] },
			func(i *inode) []byte { return i.data },
		} {
			all = append(all, m.copy(names, names, nil, func(i *inode) inode { return inode{spared(i), spared(i)} }))
		}
	}
	return all
}

func (m *memFS) copy(names, durable map[string]*inode, unsynced []map[string]*inode, content func(*inode) inode) *memFS {
	copies := map[*inode]*inode{}
	dir := func(old map[string]*inode) map[string]*inode {
		fresh := map[string]*inode{}
		for name, i := range old {
			if copies[i] == nil {
				copies[i] = new(content(i))
			}
			fresh[name] = copies[i]
		}
		return fresh
	}
	c := &memFS{names: dir(names), durable: dir(durable)}
	for _, d := range unsynced {
		c.unsynced = append(c.unsynced, dir(d))
	}
	return c
}

// change is one step that needs one name to exist and another not to.
func (m *memFS) change(existing, absent string, do func()) error {
	switch err := m.step(); {
	case err != nil:
		return err
	case existing != "" && m.names[existing] == nil:
		return fs.ErrNotExist
	case m.names[absent] != nil:
		return fs.ErrExist
	}
	before := maps.Clone(m.names)
	if do(); !maps.Equal(before, m.names) {
		m.unsynced = append(m.unsynced, maps.Clone(m.names))
	}
	return nil
}

func (m *memFS) Lock(string) (func(), error) { return func() {}, m.step() }

func (m *memFS) ReadFile(path string) (data []byte, err error) {
	err = m.change(path, "", func() { data = m.names[path].data })
	return data, err
}

func (m *memFS) Create(path string, content []byte) error {
	if err := m.change("", path, func() { m.names[path] = &inode{data: content[:len(content)/2]} }); err != nil {
		return err
	}
	return m.change(path, "", func() { m.names[path].data = slices.Clone(content) })
}

func (m *memFS) Link(from, to string) error {
	return m.change(from, to, func() { m.names[to] = m.names[from] })
}
func (m *memFS) Remove(path string) error {
	return m.change(path, "", func() { delete(m.names, path) })
}

func (m *memFS) Rename(from, to string) error {
	return m.change(from, "", func() {
		m.names[to] = m.names[from]
		delete(m.names, from)
	})
}

func (m *memFS) SyncFile(path string) error {
	return m.change(path, "", func() { m.names[path].synced = m.names[path].data })
}

func (m *memFS) SyncDir(path string) error {
	return m.change("", "", func() {
		if path == memDir {
			m.durable, m.unsynced = maps.Clone(m.names), nil
		}
	})
}
