package lab

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

//go:embed all:files
var files embed.FS

// cacheDir holds all that the lab builds, and the running lab itself.
func cacheDir(t T) string {
	dir := os.Getenv("LAB_DIR")
	if dir == "" {
		dir = filepath.Join(value(os.UserCacheDir())(t), "nodegate-lab")
	}
	must(t, os.MkdirAll(dir, 0o755))
	return value(filepath.Abs(dir))(t)
}

// building has a mutex for each entry, since scenarios run in parallel and one entry's build may need another.
var building sync.Map

// cached returns the cache entry of that name, which build fills on first use.
// The entry appears by rename, so an interrupted build is never taken for a whole one.
func cached(t T, name string, build func(dir string)) string {
	t.Helper()
	entry, _ := building.LoadOrStore(name, &sync.Mutex{})
	entry.(*sync.Mutex).Lock()
	defer entry.(*sync.Mutex).Unlock()
	dir := filepath.Join(cacheDir(t), name)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	t.Logf("building %s (once; kept in %s)", name, cacheDir(t))
	partial := dir + ".partial"
	must(t, os.RemoveAll(partial))
	must(t, os.Mkdir(partial, 0o755))
	build(partial)
	must(t, os.Rename(partial, dir))
	return dir
}

// rootFS is named after its recipe, so that a change to the recipe rebuilds it.
func rootFS(t T, name string) string {
	recipe := value(files.ReadFile("files/" + name + ".sh"))(t)
	return cached(t, fmt.Sprintf("%s-%.4x", name, sha256.Sum256(recipe)), func(dir string) {
		// In a mount namespace of its own, an interrupted mmdebstrap leaves no mount behind.
		run(t, exec.Command("unshare", "--mount", "sh", "-c", string(recipe), name, dir))
	})
}

// RepoDir is the root of the source tree.
func RepoDir(t T) string {
	for dir := value(os.Getwd())(t); dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test/lab/files")); err == nil {
			return dir
		}
	}
	t.Fatalf("the lab must be started from inside the nodegate source tree")
	return ""
}

func goBuild(t T, module, pkg, out string, flags ...string) {
	t.Helper()
	cmd := exec.Command("go", slices.Concat([]string{"build", "-trimpath", "-ldflags=-s -w", "-o", out}, flags, []string{pkg})...)
	cmd.Dir = filepath.Join(RepoDir(t), module)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	run(t, cmd)
}

// etcdBinary is built from source: kubeadm's stacked etcd needs a newer one than Debian has.
func etcdBinary(t T) string {
	return filepath.Join(cached(t, "etcd-"+etcdVersion, func(dir string) {
		goBuild(t, "tools", "go.etcd.io/etcd/server/v3", filepath.Join(dir, "etcd"))
	}), "etcd")
}

func run(t T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(cmd.Args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}
