package lab

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestParallelScenariosBuildAnEntryOnce(t *testing.T) {
	t.Setenv("LAB_DIR", t.TempDir())
	var builds atomic.Int32
	var scenarios sync.WaitGroup
	for range 4 {
		scenarios.Go(func() {
			dir := cached(t, "outer", func(dir string) {
				builds.Add(1)
				cached(t, "inner", func(string) { time.Sleep(50 * time.Millisecond) })
				must(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
			})
			if _, err := os.Stat(filepath.Join(dir, "file")); err != nil {
				t.Error(err)
			}
		})
	}
	scenarios.Wait()
	if builds.Load() != 1 {
		t.Errorf("the entry was built %d times", builds.Load())
	}
}
