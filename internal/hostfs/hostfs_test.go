package hostfs

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWatcherFollowsADirectoryThatComesAndGoes(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "etc/cni/net.d")
	w, err := NewWatcher()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	// As the loop does. A missed event blocks for ever, which the test's timeout reports.
	await := func(present bool) {
		for w.Watch([]string{dir}); ; w.Watch([]string{dir}) {
			if <-w.Changed(); Root(dir).Exists("a.conf") == present {
				return
			}
		}
	}
	for range 20 {
		go func() {
			_ = os.MkdirAll(dir, 0o755)
			_ = os.WriteFile(filepath.Join(dir, "a.conf"), nil, 0o644)
		}()
		await(true)
		if err := os.RemoveAll(filepath.Join(top, "etc")); err != nil {
			t.Fatal(err)
		}
		await(false)
	}
}

func TestSymlinksStayInsideTheRoot(t *testing.T) {
	root := Root(t.TempDir())
	_ = os.WriteFile(root.Path("/real"), []byte("inside"), 0o644)
	for name, target := range map[string]string{"absolute": "/real", "climbing": "../../../real"} {
		_ = os.Symlink(target, filepath.Join(string(root), name))
		if got, err := root.Line(name); got != "inside" {
			t.Error(name, got, err)
		}
	}
}
