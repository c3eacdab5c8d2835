package cni

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/containernetworking/cni/pkg/types"
	"github.com/containernetworking/cni/pkg/version"

	"nodegate/internal/doctor/redact"
	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

const (
	pluginTimeout   = 10 * time.Second // a small device under load can take seconds to start a large plugin
	maxPluginOutput = 64 << 10
)

// runner runs plugins for libcni, with a bound on their time and their output.
type runner struct {
	version.PluginDecoder
	root hostfs.Root
}

// FindInPath returns a host path.
func (r *runner) FindInPath(plugin string, dirs []string) (string, error) {
	for _, dir := range dirs {
		path := filepath.Join(dir, plugin)
		if info, err := r.root.Stat(path); err == nil && info.Mode().IsRegular() && !strings.Contains(plugin, "/") {
			return path, nil
		} else if notPermitted(err) {
			return "", err
		}
	}
	return "", fmt.Errorf("%q is not in %s", plugin, strings.Join(dirs, " or "))
}

// ExecPlugin runs one verb.
func (r *runner) ExecPlugin(ctx context.Context, path string, stdin []byte, env []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, pluginTimeout)
	defer cancel()
	// The name stays as it is: a multi-call plugin goes by it.
	path = r.root.Entry(path)
	var stdout, stderr cappedBuffer
	cmd := exec.CommandContext(ctx, path)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setpgid: true}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	for _, variable := range env {
		if strings.HasPrefix(variable, "CNI_") { // the agent's own environment is not the plugin's business
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second

	began := time.Now()
	err := cmd.Run()
	var reported types.Error
	var secrets redact.Redactor // a plugin may quote its config
	switch {
	case err == nil:
		return stdout.content, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("the plugin %s gave no answer within %s", filepath.Base(path), time.Since(began).Round(time.Second))
	case json.Unmarshal(stdout.content, &reported) == nil && reported.Msg != "":
		reported.Msg, reported.Details = secrets.Quote(reported.Msg), secrets.Quote(reported.Details)
		return nil, &reported
	}
	return nil, fmt.Errorf("%w %s", err, secrets.Quote(string(stderr.content)))
}

// "bad system call" is the error of a system call that seccomp has filtered.
var permissionFailure = lazy.Regexp(`(?i)permission denied|operation not permitted|read-only file system|bad system call`)

// notPermitted reports whether an error may be due to the agent's sandbox or user. The runtime has neither, so such
// an error says nothing about a pod. It goes by the text, because a plugin's own errors have nothing else.
func notPermitted(err error) bool { return err != nil && permissionFailure().MatchString(err.Error()) }

// loaderFailure does not match a library that is not found, since the runtime may have a search path of its own.
var loaderFailure = lazy.Regexp(`GLIBC|Exec format error`)

// declinedVersion reports whether a plugin ran and then chose not to give its version, which the runtime never asks for.
// It may lack only the runtime's environment, or a file to log to.
func declinedVersion(err error) bool {
	_, reported := errors.AsType[*types.Error](err)
	exit, exited := errors.AsType[*exec.ExitError](err)
	garbled := err != nil && strings.HasPrefix(err.Error(), "decoding version info")
	return reported || garbled || (exited && exit.Exited() && !loaderFailure().MatchString(err.Error()))
}

type cappedBuffer struct{ content []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	b.content = append(b.content, p[:min(len(p), maxPluginOutput-len(b.content))]...)
	return len(p), nil
}
