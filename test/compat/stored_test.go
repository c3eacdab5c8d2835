package compat

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"nodegate/internal/cni/latch"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/providerid/record"
	"nodegate/internal/register/kubeadm"
	"nodegate/internal/state"
	"nodegate/test/fixture"
)

// storedDir has a directory for each released commit, and in it the files of one host at each of several moments.
// The released packages wrote them in the lab: `go test ./test/e2e -run TestUpgrade -args -fixtures DIR`.
//
// Some files need a lab that is slow to build. The code of ce6b8ef wrote those in a unit test, with made-up values:
// Claimed, BottlerocketLatch, and the directories that bottlerocket_test.go reads.
const storedDir = "testdata/stored"

// The directories are spelled out, because a released host has its files there whatever today's constants say.
const stateDir, runDir = "/var/lib/nodegate", "/run/nodegate"

var releases = []string{"4bf7f0d", "ce6b8ef"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	return string(content)
}

func decodeFile[T any](t *testing.T, file string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(readFile(t, file)), &value))
	return value
}

// storedHost returns a copy of a stored host, such as "ce6b8ef/Idle", so that no migration changes the original.
func storedHost(t *testing.T, name string) hostfs.Root {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(storedDir, name))))
	return hostfs.Root(dir)
}

// eachHostWith runs a test on every stored host that has the file. At least one must have it.
func eachHostWith(t *testing.T, file string, test func(t *testing.T, host hostfs.Root, original string)) {
	t.Helper()
	originals, _ := filepath.Glob(storedDir + "/*/*" + file)
	if len(originals) == 0 {
		t.Fatalf("no stored host has %s", file)
	}
	for _, original := range originals {
		name := strings.TrimPrefix(original, storedDir+"/")
		t.Run(name, func(t *testing.T) { test(t, storedHost(t, strings.TrimSuffix(name, file)), original) })
	}
}

// keptWhole checks that what was read has every field and value of what was stored. It may have more.
func keptWhole[T any](t *testing.T, stored any, read T) {
	t.Helper()
	content, err := json.Marshal(read)
	must(t, err)
	got, want := jsonLeaves(t, content), leaves(stored)
	for field, value := range want {
		if !reflect.DeepEqual(got[field], value) {
			t.Errorf("%s is stored as %v, and opens as %v", field, value, got[field])
		}
	}
}

// dataOf is the content of a file that has a version and data.
func dataOf(t *testing.T, file string) any {
	t.Helper()
	data := decodeFile[struct{ Data any }](t, file).Data
	if data == nil {
		t.Fatalf("%s has no data", file)
	}
	return data
}

func storeOf(host hostfs.Root) *state.Store {
	return state.Open(host.Path(stateDir), host.Path(runDir))
}

func TestReleasedStateAndHistoryOpenWhole(t *testing.T) {
	eachHostWith(t, stateDir+"/state.json", func(t *testing.T, host hostfs.Root, original string) {
		keptWhole(t, dataOf(t, original), storeOf(host).Load())
	})
	eachHostWith(t, stateDir+"/history.json", func(t *testing.T, host hostfs.Root, original string) {
		keptWhole(t, dataOf(t, original), storeOf(host).History())
	})
}

// During an upgrade, today's commands read the live file of a process that is still the released one.
func TestReleasedLiveFilesOpen(t *testing.T) {
	for _, commit := range releases {
		for _, phase := range gate.Phases {
			files := []string{"daemon.json"}
			if phase == gate.HoldingRegistration {
				files = append(files, "waiter.json")
			}
			for _, name := range files {
				file := filepath.Join(storedDir, commit, string(phase), runDir, name)
				live := decodeFile[struct{ Data state.Live }](t, file).Data
				lacksWindow := name == "daemon.json" && phase == gate.HoldingRegistration && !live.Window.Latest.OK
				if live.Status.Phase != phase || live.PID == 0 || lacksWindow {
					t.Errorf("%s opens as %+v", file, live)
				}
			}
		}
	}
}

func TestReleasedFilesOfObserveModeOpenWhole(t *testing.T) {
	eachHostWith(t, stateDir+"/observed.json", func(t *testing.T, host hostfs.Root, original string) {
		store := storeOf(host)
		store.UpdateObserved(func(read gate.Observed) gate.Observed { return read })
		keptWhole(t, dataOf(t, original), store.Observed())
	})
	eachHostWith(t, runDir+"/observed-start.json", func(t *testing.T, host hostfs.Root, original string) {
		keptWhole(t, dataOf(t, original), storeOf(host).ObservedStart())
	})
	eachHostWith(t, stateDir+"/observe", func(t *testing.T, host hostfs.Root, _ string) {
		if mode := storeOf(host).LastMode(); mode != config.ModeObserve {
			t.Errorf("the marker stands for the mode %s", mode)
		}
	})
}

func TestReleasedFilesOfAJoinOpenWhole(t *testing.T) {
	eachHostWith(t, stateDir+"/join-config.json", func(t *testing.T, host hostfs.Root, original string) {
		read, err := storeOf(host).JoinConfig()
		must(t, err)
		keptWhole(t, dataOf(t, original), read)
	})
	eachHostWith(t, stateDir+"/claimed-join.json", func(t *testing.T, host hostfs.Root, original string) {
		keptWhole(t, dataOf(t, original), storeOf(host).ClaimedJoin())
	})
}

func TestReleasedLatchesKeepTheirLimits(t *testing.T) {
	for file, timer := range map[string]latch.Timer{
		stateDir + "/latch.env":   latch.Guard{},
		"/run/nodegate-latch.env": latch.Transient{},
	} {
		eachHostWith(t, file, func(t *testing.T, host hostfs.Root, original string) {
			expires := regexp.MustCompile(`EXPIRES=(\d+)`).FindStringSubmatch(readFile(t, original))[1]
			got := latch.Latch{Root: host, Timer: timer}.Status()
			if got.State != gate.Latched || got.Path != "/etc/cni/net.d/00-00-nodegate.json" ||
				strconv.FormatInt(got.Expires.Unix(), 10) != expires {
				t.Errorf("the latch expires at %s, and opens as %+v", expires, got)
			}
		})
	}
}

// storedID is the part of a record that says whose it is.
type storedID struct{ ProviderID, NodeName string }

func TestReleasedRecordsStillBelongToTheirHosts(t *testing.T) {
	belongs := func(t *testing.T, host hostfs.Root, original string, got record.Record) {
		stored := decodeFile[map[string]any](t, original)
		delete(stored, "version") // these two are about the file, and are not part of the record
		delete(stored, "checksum")
		keptWhole(t, stored, got)
		want, machine := decodeFile[storedID](t, original), provider.ThisMachine(host)
		if got.ProviderID != want.ProviderID || got.Machine.ID != machine.ID || !got.For(want.NodeName, machine) {
			t.Errorf("it opens as %+v", got)
		}
		settings := provider.Settings{Name: provider.BYOH}
		derived, err := settings.Resolve(t.Context(), provider.Host{Root: host, NodeName: want.NodeName})
		if derived != want.ProviderID {
			t.Errorf("after a reset, this host would get %s in place of %s: %v", derived, want.ProviderID, err)
		}
	}
	eachHostWith(t, stateDir+"/provider-id.json", func(t *testing.T, host hostfs.Root, original string) {
		got, err := record.Disk(host.Path(stateDir)).Load()
		must(t, err)
		belongs(t, host, original, got)
	})
	eachHostWith(t, stateDir+"/provider-id.previous.json", func(t *testing.T, host hostfs.Root, original string) {
		belongs(t, host, original, record.Disk(host.Path(stateDir)).Previous())
	})
}

// systemdWith knows only kubelet's unit. Reading a host needs nothing else of systemd.
type systemdWith struct {
	kubeadm.Systemd
	unit kubeadm.Unit
}

func (s systemdWith) Kubelet(context.Context) (kubeadm.Unit, error) { return s.unit, nil }

// An ID that a release has put into kubelet's files must not be taken for the operator's own.
func TestReleasedHandoversAreStillTheAgents(t *testing.T) {
	const flagsFile, idFile = "/var/lib/kubelet/kubeadm-flags.env", "/var/lib/kubelet/nodegate.env"
	const kubelet = "/usr/bin/kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml"
	for name, c := range map[string]struct{ command, fileWithID, text string }{
		"Released":     {kubelet + " $KUBELET_KUBEADM_ARGS", flagsFile, "--provider-id="},
		"IDInConfig":   {kubelet, "/var/lib/kubelet/config.yaml", `providerID: "`},
		"IDInVariable": {kubelet + " $KUBE_LOGTOSTDERR", idFile, "--provider-id="},
	} {
		host := storedHost(t, "ce6b8ef/"+name)
		want := decodeFile[storedID](t, host.Path(stateDir+"/provider-id.json"))
		if !strings.Contains(readFile(t, host.Path(c.fileWithID)), c.text+want.ProviderID) {
			t.Fatalf("%s: the ID is not in %s", name, c.fileWithID)
		}
		fixture.Write(t, host, "/var/lib/kubelet/pki/kubelet-client-current.pem", "")
		unit := kubeadm.Unit{
			Command: strings.Fields(c.command), PreCommands: [][]string{{"/usr/bin/nodegate", "wait"}},
			EnvFiles: []string{flagsFile, idFile},
		}
		platform := kubeadm.Platform{
			Root: host, Systemd: systemdWith{unit: unit}, Hostname: func() (string, error) { return want.NodeName, nil },
		}
		got := platform.Observe(t.Context(), config.Default())
		if got.Situation != gate.Joined || got.HandedID != want.ProviderID || got.GivenID != "" {
			t.Errorf("%s: the host is %s, with the ID %q from the agent and %q from the operator; want only %s from the agent",
				name, got.Situation, got.HandedID, got.GivenID, want.ProviderID)
		}
	}
}
