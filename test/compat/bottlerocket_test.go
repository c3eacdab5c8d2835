package compat

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/register"
	"nodegate/internal/register/bottlerocket"
	"nodegate/test/fixture"
	"nodegate/test/settingsapi"
)

// The files that these tests read were written by the code of ce6b8ef in a unit test, and not in the lab.
// Each directory is the storage of the agent's container.

const containerStorage = "/.bottlerocket/host-containers/current"

// observeBottlerocket reads a host with these settings of kubernetes, and these files of a stored directory.
func observeBottlerocket(t *testing.T, settings map[string]string, dir string, files ...string) register.Host {
	root := fixture.Tree(t, map[string]string{containerStorage + "/user-data": ""})
	for _, name := range files {
		fixture.Write(t, root, containerStorage+"/"+name, readFile(t, filepath.Join(storedDir, "ce6b8ef", dir, name)))
	}
	api := &settingsapi.Server{Dir: t.TempDir(), Apply: func(settingsapi.Settings, []string) error { return nil }}
	for key, value := range settings {
		must(t, api.Store("settings.kubernetes."+key, json.RawMessage(value)))
	}
	short, err := os.MkdirTemp("", "api") // a socket's path has to be short
	must(t, err)
	defer os.RemoveAll(short)
	container, _ := bottlerocket.Detect(root)
	container.Socket = filepath.Join(short, "sock")
	listener, err := net.Listen("unix", container.Socket)
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: api}}
	server.Start()
	defer server.Close()
	return (&bottlerocket.Platform{Container: container}).Observe(t.Context(), config.Default())
}

func TestReleasedBottlerocketMarkersStillCount(t *testing.T) {
	for dir, settings := range map[string]map[string]string{
		"Bottlerocket": {"authentication-mode": `"tls"`},
		"EKS":          {"authentication-mode": `"aws"`, "provider-id": `"aws:///eu-west-1a/i-0123456789abcdef0"`},
	} {
		// Only the marker tells a joined host that an operator has made standalone from a host that waits to join.
		settings["standalone-mode"] = "true"
		with, without := observeBottlerocket(t, settings, dir, "joined"), observeBottlerocket(t, settings, dir)
		if with.Situation != gate.Joined || without.Situation != gate.WorkerJoin {
			t.Errorf("%s: the host is %s with the marker of its join, and %s without", dir, with.Situation, without.Situation)
		}

		// Only the marker tells a kubelet that the agent has released from a kubelet that was never held.
		settings["standalone-mode"] = "false"
		with, without = observeBottlerocket(t, settings, dir, "saw-standalone"), observeBottlerocket(t, settings, dir)
		if with.Kubelet.Reason != check.OK || without.Kubelet.Reason != check.NotStandalone {
			t.Errorf("%s: kubelet's check is %v with saw-standalone, and %v without", dir, with.Kubelet, without.Kubelet)
		}
	}
}

func TestReleasedHeldCallIsStillOwed(t *testing.T) {
	storage := storedHost(t, "ce6b8ef/EKSAnywhere")
	want := readFile(t, storage.Path("/held-call.v1"))
	container := bottlerocket.Container{Mode: bottlerocket.EKSAnywhere, Storage: string(storage)}
	args, owed := container.OwedCall([]string{"set", "host-containers.kubeadm-bootstrap.enabled=false"})
	if !owed || strings.Join(args, "\x00") != want {
		t.Errorf("the call %q opens as %q, owed: %v", want, args, owed)
	}
}
