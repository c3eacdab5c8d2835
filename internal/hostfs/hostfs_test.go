package hostfs

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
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

func TestProcesses(t *testing.T) {
	child := exec.Command("sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	pid, root := child.Process.Pid, Root("/")
	for len(root.Process(pid).Args()) == 0 { // Start can return before the kernel has finished the exec
		time.Sleep(time.Millisecond)
	}
	found := slices.ContainsFunc(root.Processes("sleep"), func(p Process) bool { return p.PID == pid })
	stat, _ := root.Process(pid).Stat()
	if args := root.Process(os.Getpid()).Args(); !found || stat.PPID != os.Getpid() || !slices.Equal(args, os.Args) {
		t.Error(found, stat.PPID, args)
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if ended := root.Process(pid); ended.PID != pid || len(ended.Args()) > 0 {
		t.Error(ended.PID, ended.Args())
	}
	if found := Root(t.TempDir()).Processes("hostfs.test"); len(found) > 0 {
		t.Error("a root with no /proc has processes: ", found)
	}
}
