package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"nodegate/test/settingsapi"
)

// A scenario steers the stand-in through files in controlDir.
const (
	controlDir = "/var/lib/bottlerocket/"
	// callsFile gets a line for each call, and for each kill.
	callsFile = controlDir + "calls"
	// killsFile lists moments, such as "after POST /tx/commit_and_apply", at each of which the caller is killed once.
	killsFile = controlDir + "kills"
	// While failApplyFile exists, commits succeed and nothing is rendered.
	failApplyFile = controlDir + "fail-apply"
)

const apiSocket = "/run/api.sock"

type connKey struct{}

func newAPI() *settingsapi.Server {
	return &settingsapi.Server{Dir: controlDir + "datastore", KeyDelay: 50 * time.Millisecond, Apply: apply}
}

// bottlerocketBoot renders the settings, and runs the commands as sources/bootstrap-commands in bottlerocket-core-kit does.
func bottlerocketBoot() error {
	live := newAPI().Live()
	err := apply(live, nil)
	for _, name := range live.Names("bootstrap-commands") {
		key := "bootstrap-commands." + name
		if live.Text(key+".mode") != "once" {
			continue
		}
		var commands [][]string
		err = errors.Join(err, json.Unmarshal(live["settings."+key+".commands"], &commands))
		for _, command := range commands {
			err = errors.Join(err, exec.Command(command[0], command[1:]...).Run())
		}
		err = errors.Join(err, set(key+".mode=off"))
	}
	return err
}

func bottlerocketAPI() error {
	api := newAPI()
	_ = os.Remove(apiSocket) // so each start leaves the containers with a dead socket
	listener, err := net.Listen("unix", apiSocket)
	if err != nil {
		return err
	}
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady)

	var oneAtATime sync.Mutex
	server := &http.Server{
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			oneAtATime.Lock()
			defer oneAtATime.Unlock()
			call := strings.TrimSpace(r.Method + " " + r.URL.Path + " " + r.URL.Query().Get("tx"))
			if killAt("before "+call, r) {
				return
			}
			reply := httptest.NewRecorder()
			api.ServeHTTP(reply, r)
			logCall(fmt.Sprint(call, " ", reply.Code))
			killAt("after "+call, r)
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Bytes())
		}),
	}
	return server.Serve(listener)
}

func apply(live settingsapi.Settings, changed []string) error {
	if _, err := os.Stat(failApplyFile); err == nil && changed != nil {
		return errors.New("told to fail")
	}
	if err := settingsapi.Render("/", live); err != nil {
		return err
	}
	if err := exec.Command("systemctl", "daemon-reload").Run(); err != nil {
		return err
	}
	// sources/shared-defaults in bottlerocket says what each key restarts.
	if slices.Contains(changed, "settings.host-containers.kubeadm-bootstrap.enabled") {
		return exec.Command("systemctl", "stop", "--no-block", "host-containers@kubeadm-bootstrap").Run()
	}
	if slices.ContainsFunc(changed, func(key string) bool {
		return strings.HasPrefix(key, "settings.kubernetes.") && !strings.HasPrefix(key, "settings.kubernetes.static-pods.")
	}) {
		return exec.Command("systemctl", "try-restart", "--no-block", "kubelet").Run()
	}
	return nil
}

// killAt kills the caller if this is the next moment on the list.
func killAt(moment string, r *http.Request) bool {
	list, _ := os.ReadFile(killsFile)
	next, rest, _ := strings.Cut(string(list), "\n")
	if next != moment || os.WriteFile(killsFile, []byte(rest), 0o644) != nil {
		return false
	}
	if raw, err := r.Context().Value(connKey{}).(*net.UnixConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil && peer.Pid > 1 {
				_ = syscall.Kill(int(peer.Pid), syscall.SIGKILL)
				logCall("killed " + moment)
			}
		})
	}
	return true
}

func logCall(line string) {
	if file, err := os.OpenFile(callsFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644); err == nil {
		_, _ = fmt.Fprintln(file, line)
		_ = file.Close()
	}
}
