package hostfs

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A sync leaves no trace in the file system, so the test runs itself again under strace.
func TestSaveAndEditSyncTheDirectory(t *testing.T) {
	if top := os.Getenv("SYNC_TEST_DIR"); top != "" {
		if err := Save(top+"/new/deep/saved", []byte("a"), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := Edit(top+"/old/edited", strings.ToUpper); err != nil {
			t.Fatal(err)
		}
		return
	}
	if err := exec.Command("strace", "true").Run(); err != nil {
		t.Skip("strace does not work here: ", err)
	}
	top, _ := filepath.EvalSymlinks(t.TempDir())
	if err := Replace(top+"/old/edited", []byte("a"), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("strace", "-f", "-y", "-s", "4096", "-e", "trace=fsync,/^rename", os.Args[0], "-test.run="+t.Name())
	cmd.Env = append(os.Environ(), "SYNC_TEST_DIR="+top)
	out, err := cmd.CombinedOutput()
	trace := strings.ReplaceAll(string(out), top, "TOP")
	if err != nil {
		t.Fatal(err, trace)
	}
	for file, dirs := range map[string][]string{"saved": {"TOP/new/deep", "TOP/new", "TOP"}, "edited": {"TOP/old"}} {
		for _, dir := range dirs {
			if !regexp.MustCompile(`(?s)/` + file + `".*fsync\(\d+<` + dir + `>`).MatchString(trace) {
				t.Errorf("%s is not synced after the rename to %q", dir, file)
			}
		}
	}
}
