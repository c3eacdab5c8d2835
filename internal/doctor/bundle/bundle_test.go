package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/internal/config"
	"nodegate/internal/telemetry"
	"nodegate/test/fixture"
)

func TestBundleIsBoundedInSizeAndTime(t *testing.T) {
	files := map[string]string{"/net.d/00-huge.conf": strings.Repeat(" ", 2*maxSetting)}
	for i := range 2 * maxFiles {
		files[fmt.Sprintf("/net.d/%d.conf", 10+i)] = "{}"
	}
	root := fixture.Tree(t, files)
	fixture.Bubble(t, func(t *testing.T) {
		hung := make(chan struct{})
		defer close(hung)
		h := Host{
			Status: func() (telemetry.Status, bool) { return telemetry.Status{}, false },
			Doctor: func(context.Context) telemetry.Status { return telemetry.Status{} },
			Config: func(context.Context) (config.Config, config.Sources, error) {
				return config.Merge(config.Layer{Content: []byte("hold: {timeout: token=hunter2}")})
			},
			CNIDir: func(context.Context) string { return "/net.d" },
			UnitFiles: func(context.Context, string) ([]string, error) {
				<-hung // as on a dead mount, which heeds no context
				return nil, nil
			},
		}
		h.Root, h.Journal = root, func(_ context.Context, args ...string) ([]string, error) {
			if !strings.Contains(args[0], "kubelet") {
				return nil, nil
			}
			return slices.Concat([]string{"newest"}, slices.Repeat([]string{strings.Repeat(".", 1<<10)}, 3<<10), []string{"oldest"}), nil
		}
		var out bytes.Buffer
		began := time.Now()
		if _, err := Write(t.Context(), &out, "b", h); err != nil || time.Since(began) != timeLimit {
			t.Fatalf("%v, after %s", err, time.Since(began))
		}
		got := unpack(t, &out)
		if log := got["b/logs/kubelet.log"]; len(log) > maxFile || !strings.HasSuffix(log, "newest\n") || strings.Contains(log, "oldest") {
			t.Errorf("the log has %d bytes, and should be its newest lines", len(log))
		}
		for _, want := range []string{"unit files: no answer within 20s", "only 40 of 81 files", "00-huge.conf is too large", "the daemon is not running", "token=[redacted]"} {
			if !strings.Contains(got["b/problems.txt"], want) {
				t.Errorf("the problems lack %q:\n%s", want, got["b/problems.txt"])
			}
		}
	})
}

func unpack(t *testing.T, archive io.Reader) map[string]string {
	plain, err := gzip.NewReader(archive)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for reader := tar.NewReader(plain); ; {
		header, err := reader.Next()
		if err != nil {
			return files
		}
		content, _ := io.ReadAll(reader)
		files[header.Name] = string(content)
	}
}
