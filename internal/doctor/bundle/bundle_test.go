package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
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
			Config: func() (config.Config, config.Sources, error) {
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
			return slices.Concat(entry("systemd", "newest"), slices.Repeat(entry("systemd", strings.Repeat(".", 1<<10)), 3<<10), entry("systemd", "oldest")), nil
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

func entry(program, text string) []string {
	line, _ := json.Marshal(map[string]string{"SYSLOG_IDENTIFIER": program, "MESSAGE": text})
	return []string{string(line)}
}

func TestLogKeepsOnlyWhatItsProgramHasWorded(t *testing.T) {
	const klog = "E0102 08:55:02.146162     348 a.go:1] "
	for _, c := range []struct{ program, text, want string }{
		{"kubelet", klog + `"Error syncing pod" err="plugin type=\"bridge\" can't dial [fd00::1]:1" pod="a/b" output="hunter2"`, `error: Error syncing pod: plugin type="bridge" can't dial [fd00::1]:1 (pod a/b)`},
		{"kubelet", klog + `"Unhandled Error" err="container &Container{Site:hunter2} start failed"`, "error: Unhandled Error: container [redacted]"},
		{"kubelet", klog + `"Hook failed" err="command 'enrol hunter2' exited" execCommand=["hunter2"]`, "error: Hook failed: command [redacted]"},
		{"kubelet", klog + `"Probe failed" err="exec: \"enrol hunter2\": no such file"`, "error: Probe failed: exec: [redacted]"},
		{"kubelet", klog + "\"Bad file\" err=<\n\tfirst\n\thunter2\n >", "error: Bad file: \tfirst[redacted]"},
		{"kubelet", klog + `"Error syncing pod" err="[failed to \"StartContainer\" for \"a\" with ErrImagePull: \"image \\\"b\\\": not found\"]"`,
			`error: Error syncing pod: [failed to "StartContainer" for "a" with ErrImagePull: image "b": not found`},
		{"kubelet", klog + `"Container runtime network not ready" networkReady="cni plugin not initialized"`, "error: Container runtime network not ready: cni plugin not initialized"},
		{"kubelet", klog + `"Hook failed" err="command '/stop.sh' exited with 1: hunter2 is refused"`, "error: Hook failed: command '/stop.sh' exited with 1: [redacted]"},
		{"kubelet", klog + `"Mount failed" err="exit status 32, Output: bad option hunter2"`, "error: Mount failed: exit status 32, Output: [redacted]"},
		{"kubelet", `{"msg":"Started","cmd":["hunter2"]}`, "Started"},
		{"containerd", `time="x" level=info msg="Exec with [enrol hunter2]" config="hunter2"`, "Exec with [redacted]"},
		{"a", `level=fatal msg="cannot start" error="no such link"`, "error: cannot start: no such link"},
		{"containerd", "containerd: failed to load TOML: (1, 2)", "containerd: failed to load TOML: (1, 2)"},
		{"systemd", "Started kubelet.service - kubelet.", "Started kubelet.service - kubelet."},
		{"systemd", "kubelet.service: Failed with result 'oom-kill'.", "kubelet.service: Failed with result 'oom-kill'."},
		{"(kubelet)", "Failed at step EXEC spawning /usr/bin/kubelet", "Failed at step EXEC spawning /usr/bin/kubelet"},
		{"sh", "Error: bad proxy http://me:hunter2{x@proxy", "Error: bad proxy [redacted]"},
		{"kubelet", klog + `"No credential" err="exit status 127: p.sh: hunter2: not found" cmd=["a","b pod=hunter2"]`, "error: No credential: exit status 127: [redacted]"},
		{"sh", "+ enrol hunter2", "[redacted]"},
		{"sudo", "root : COMMAND=/bin/enrol hunter2", "[redacted]"},
		{"sh", `WARN nodegate cni: it's "not there" {"phase": "a"}`, `WARN nodegate cni: it's "not there" {"phase": "a"}`},
		{"nodegate", "main.(*a).b({0x1, 0x2?}, ...)\n\tnodegate/a.go:1 +0x1", "main.(*a).b({0x1, 0x2?}, ...)\n\tnodegate/a.go:1 +0x1"},
	} {
		var h Host
		h.Journal = func(context.Context, ...string) ([]string, error) { return entry(c.program, c.text), nil }
		files, err := h.log("a", "a")(t.Context())
		if err != nil || !strings.HasSuffix(files[0].content, "Z "+c.program+": "+c.want+"\n") {
			t.Errorf("%s\nbecame %v, %v", c.text, files, err)
		}
	}
}
