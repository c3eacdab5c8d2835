package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd/api"
)

// client-go's exec provider cannot replace this file. It runs a plugin under a mutex with no timeout or context, in this
// process's root and environment, and passes the plugin's standard error on to the journal.

const (
	pluginTimeout = 30 * time.Second
	// pluginPause is the least time between two runs of a plugin that fails, or whose credential is refused.
	pluginPause = 5 * time.Second
)

// ErrPlugin means that the agent could not get a credential from kubelet's exec plugin. kubelet itself may be able to.
var ErrPlugin = errors.New("kubelet's credential plugin fails here")

// pluginCommand says how to run a plugin. Endpoint.Plugin holds it as JSON, so that Endpoint stays comparable.
type pluginCommand struct{ Args, Env []string }

func describePlugin(config *api.ExecConfig, e Endpoint, dir string, env map[string]string) (string, error) {
	program := config.Command
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	request := clientauth.ExecCredential{TypeMeta: metav1.TypeMeta{APIVersion: config.APIVersion, Kind: "ExecCredential"}}
	if config.ProvideClusterInfo {
		request.Spec.Cluster = &clientauth.Cluster{
			Server: e.URL, TLSServerName: e.ServerName, InsecureSkipTLSVerify: e.Insecure, CertificateAuthorityData: []byte(e.CA), ProxyURL: e.Proxy,
		}
	}
	info, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	command := pluginCommand{Args: append([]string{program}, config.Args...)}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	slices.Sort(command.Env)
	for _, variable := range config.Env {
		command.Env = append(command.Env, variable.Name+"="+variable.Value)
	}
	command.Env = append(command.Env, "KUBERNETES_EXEC_INFO="+string(info))
	text, err := json.Marshal(command)
	return string(text), err
}

// pluginRun is one run of a plugin. Its results may be read once done is closed.
type pluginRun struct {
	plugin string
	began  time.Time
	// patience is how long callers wait for the run, counted from began. They then go on without a credential.
	patience time.Duration
	done     chan struct{}
	status   clientauth.ExecCredentialStatus
	err      error
	hung     bool
}

// plugins has the latest run, which every client in the process shares, since a plugin can take seconds.
var plugins struct {
	sync.Mutex
	latest  *pluginRun
	refused bool
}

func (r *pluginRun) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// pluginCredential runs the plugin if there is no good credential. A run outlasts a caller that gives up.
func (e Endpoint) pluginCredential(ctx context.Context) (clientauth.ExecCredentialStatus, error) {
	plugins.Lock()
	run := plugins.latest
	if run == nil || run.plugin != e.Plugin || (run.finished() && run.spent(plugins.refused)) {
		patience := RequestTimeout
		if run != nil && run.plugin == e.Plugin && run.hung { // waiting for every run of a hung plugin would look like an outage
			patience = 0
		}
		run = &pluginRun{plugin: e.Plugin, began: time.Now(), patience: patience, done: make(chan struct{})}
		plugins.latest, plugins.refused = run, false
		go run.run(e.PluginRoot)
	}
	plugins.Unlock()
	select {
	case <-run.done:
	case <-time.After(time.Until(run.began.Add(run.patience))):
	case <-ctx.Done():
		return clientauth.ExecCredentialStatus{}, context.Cause(ctx)
	}
	if !run.finished() {
		return clientauth.ExecCredentialStatus{}, fmt.Errorf("%w: it does not answer", ErrPlugin)
	}
	return run.status, run.err
}

func (r *pluginRun) spent(refused bool) bool {
	expiry := r.status.ExpirationTimestamp
	return (expiry != nil && time.Until(expiry.Time) < time.Second) || ((refused || r.err != nil) && time.Since(r.began) > pluginPause)
}

// run quotes nothing that the plugin prints, since any of it may be secret.
func (r *pluginRun) run(root string) {
	defer close(r.done)
	var command pluginCommand
	_ = json.Unmarshal([]byte(r.plugin), &command) // describePlugin wrote it
	ctx, cancel := context.WithTimeout(context.Background(), pluginTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/usr/bin/env", command.Args...) // env searches kubelet's PATH
	cmd.Env, cmd.Dir, cmd.WaitDelay = command.Env, "/", time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: root}
	out, err := cmd.Output()
	r.hung = ctx.Err() != nil
	program := command.Args[0][:strings.IndexAny(command.Args[0]+" ", " =")] // arguments or variables may have been typed there too
	var reply clientauth.ExecCredential
	switch {
	case err != nil:
		r.err = fmt.Errorf("%w: %s: %w", ErrPlugin, program, err)
	case json.Unmarshal(out, &reply) != nil || reply.Status == nil:
		r.err = fmt.Errorf("%w: %s printed no ExecCredential", ErrPlugin, program)
	default:
		r.status = *reply.Status
	}
}

// Refused records a 401, so that a plugin is run again for a new credential.
func (e Endpoint) Refused() {
	plugins.Lock()
	defer plugins.Unlock()
	plugins.refused = plugins.refused || (plugins.latest != nil && plugins.latest.plugin == e.Plugin)
}

// pluginToken is the latest token, for redacting.
func pluginToken() string {
	plugins.Lock()
	defer plugins.Unlock()
	if plugins.latest == nil || !plugins.latest.finished() {
		return ""
	}
	return plugins.latest.status.Token
}
