package cni

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/test/fixture"
)

type files = map[string]string

func plugin(status string) string {
	return `#!/bin/sh
[ "$CNI_COMMAND" = VERSION ] || { ` + status + `; }
echo '{"cniVersion":"1.1.0","supportedVersions":["0.3.1","1.0.0","1.1.0"]}'
`
}

func conflist(version, plugins string) string {
	return `{"cniVersion":"` + version + `","name":"net","plugins":[` + plugins + `]}`
}

const (
	confFile = "/etc/cni/net.d/10-net.conflist"
	bridge   = `{"type":"bridge","bridge":"none0","ipam":{"type":"host-local","subnet":"10.244.1.0/24"}}`
)

var containerd = Runtime{Name: "containerd", NetworkReady: true}

func verifier(t *testing.T, runtime Runtime, extra files) *Verifier {
	root := fixture.Tree(t, nil)
	for _, name := range []string{"bridge", "host-local", "cilium-cni", "calico", "flannel", "multus", "multus-shim", "antrea", "dhcp"} {
		fixture.Write(t, root, "/opt/cni/bin/"+name, plugin("exit 0"))
	}
	for name, content := range extra {
		fixture.Write(t, root, name, content)
	}
	target := Target{Root: root, StaleBefore: time.Now().Add(-time.Minute)}
	return NewVerifier(target, func(context.Context, string) (Runtime, error) { return runtime, nil })
}

func TestVerify(t *testing.T) {
	crio, good := Runtime{Name: "cri-o", NetworkReady: true}, conflist("1.0.0", bridge)
	one := func(plugin string) files { return files{confFile: conflist("0.3.1", plugin)} }
	status := func(version, script string) files {
		return files{confFile: conflist(version, `{"type":"x"}`), "/opt/cni/bin/x": plugin(script)}
	}
	loaded := func(networks ...Network) Runtime {
		return Runtime{Name: "containerd", NetworkReady: true, Loaded: networks}
	}
	const newer = `{"cniVersion":"1.0.0","cniVersions":["0.4.0","1.0.0","1.1.0"],"name":"net","plugins":[{"type":"x"}]}`
	const failing = `echo '{"code":50,"msg":"no addresses left"}'; exit 1`

	for name, c := range map[string]struct {
		runtime Runtime
		files   files
		reason  check.Reason
		message string
	}{
		"works":                       {containerd, files{confFile: good}, check.OK, confFile},
		"single plugin in .json":      {containerd, files{"/etc/cni/net.d/a.json": `{"cniVersion":"1.0.0","name":"n","type":"bridge","ipam":{"type":"host-local","subnet":"10.244.1.0/24"}}`}, check.OK, ""},
		"absolute symlink":            {containerd, files{confFile: "-> /real", "/real": good}, check.OK, ""},
		"other extensions":            {containerd, files{confFile + ".bak": good}, check.CNIConfigMissing, ""},
		"half written":                {containerd, files{confFile: good[:30]}, check.CNIConfigInvalid, confFile},
		"a list in a .conf":           {containerd, files{"/etc/cni/net.d/a.conf": good}, check.CNIConfigInvalid, "type"},
		"containerd stops at a fault": {containerd, files{"/etc/cni/net.d/0.conf": "{", confFile: good}, check.CNIConfigInvalid, "0.conf"},
		"CRI-O skips a broken file":   {crio, files{"/etc/cni/net.d/0.conf": "{", confFile: good}, check.OK, confFile},
		"CRI-O skips a leftover":      {crio, files{"/etc/cni/net.d/0.conflist": conflist("1.0.0", `{"type":"gone"}`), confFile: good}, check.OK, confFile},
		"CRI-O does not look at IPAM": {crio, files{"/etc/cni/net.d/0.conflist": conflist("1.0.0", `{"type":"bridge","ipam":{"type":"gone"}}`), confFile: good}, check.CNIPluginMissing, "gone"},
		"CRI-O is told a network": {crio, files{"/etc/cni/net.d/0.conflist": strings.Replace(conflist("1.0.0", `{"type":"calico"}`), `"net"`, `"other"`, 1), confFile: good,
			"/etc/crio/crio.conf": "cni_default_network = 'other'", "/etc/crio/crio.conf.d/10": "# cni_default_network = \"x\"\n cni_default_network = \"net\" # 'ours'"}, check.OK, confFile},
		"CRI-O's drop-ins are a tree": {crio, files{confFile: good, "/etc/crio/crio.conf.d/net/10": `cni_default_network = "cilium"`}, check.CNIConfigMissing, "cilium"},
		"cri-dockerd skips a leftover": {Runtime{Name: "docker", NetworkReady: true},
			files{"/etc/cni/net.d/0.conf": "{", "/etc/cni/net.d/1.conflist": conflist("1.0.0", `{"type":"gone"}`), confFile: good}, check.OK, confFile},
		"CRI-O lacks that network": {crio, files{confFile: good, "/etc/crio/crio.conf": `cni_default_network = "cilium"`}, check.CNIConfigMissing, "cilium"},
		"CRI-O's own directories": {crio, files{"/cni/a.conflist": conflist("1.0.0", `{"type":"x"}`), "/bin2/x": plugin("exit 0"),
			"/etc/crio/crio.conf": "network_dir = \"/cni/\"\nplugin_dirs = [\n\"/bin1\",\n# \"/old\", [distro]\n\"/bin2\",\n]"}, check.OK, "/cni/a.conflist"},
		"containerd 1 ignores cniVersions": {Runtime{NetworkReady: true, IgnoresCNIVersions: true}, files{confFile: newer, "/opt/cni/bin/x": plugin(failing)}, check.OK, ""},
		"containerd 2 takes the highest":   {containerd, files{confFile: newer, "/opt/cni/bin/x": plugin(failing)}, check.CNIStatusFailing, ""},
		"max_conf_num 2":                   {Runtime{NetworkReady: true, MoreNetworks: 1}, files{confFile: good, "/etc/cni/net.d/20.conflist": conflist("1.0.0", `{"type":"gone"}`)}, check.CNIPluginMissing, "20.conflist"},
		"max_conf_num stops short":         {Runtime{NetworkReady: true, MoreNetworks: 1}, files{confFile: good, "/etc/cni/net.d/20.conflist": good, "/etc/cni/net.d/30.conf": "{"}, check.OK, ""},
		"chained plugin missing":           {containerd, one(bridge + `,{"type":"portmap"}`), check.CNIPluginMissing, "portmap"},
		"plugin outside its dirs":          {containerd, one(`{"type":"../bin/bridge"}`), check.CNIPluginMissing, ""},
		"plugin half copied":               {containerd, files{confFile: good, "/opt/cni/bin/bridge": "\x7fELF"}, check.CNIPluginBroken, "bridge"},
		"plugin floods":                    {containerd, files{confFile: good, "/opt/cni/bin/bridge": "#!/bin/sh\nhead -c 50000000 /dev/zero"}, check.CNINotVisible, ""},
		"plugin knows only ADD":            {containerd, files{confFile: good, "/opt/cni/bin/bridge": "#!/bin/sh\nexit 0"}, check.CNINotVisible, "version"},
		"plugin hangs":                     {containerd, files{confFile: good, "/opt/cni/bin/bridge": "#!/bin/sh\nsleep 600 & wait"}, check.CNIPluginBroken, "no answer"},
		"version":                          {containerd, files{confFile: conflist("0.4.0", bridge)}, check.CNIVersionUnsupported, "0.4.0"},
		"STATUS fails":                     {containerd, status("1.1.0", failing), check.CNIStatusFailing, "no addresses left"},
		"STATUS is not for 1.0":            {containerd, status("1.0.0", failing), check.OK, ""},
		"STATUS meets the sandbox":         {containerd, status("1.1.0", "echo 'open log: read-only file system' >&2; exit 1"), check.CNINotVisible, "read-only"},
		"VERSION meets the sandbox":        {containerd, files{confFile: good, "/opt/cni/bin/bridge": "#!/bin/sh\nkill -SYS $$"}, check.CNINotVisible, "system call"},
		"VERSION needs the runtime's PATH": {containerd, files{confFile: good, "/opt/cni/bin/bridge": "#!/bin/sh\nsite-helper"}, check.CNINotVisible, "site-helper"},
		"a library is missing":             {containerd, files{confFile: good, "/opt/cni/bin/bridge": "#!/bin/sh\necho error while loading shared libraries >&2; exit 127"}, check.CNINotVisible, "libraries"},
		"libc is too old":                  {containerd, files{confFile: good, "/opt/cni/bin/bridge": "#!/bin/sh\necho version GLIBC_2.34 not found >&2; exit 1"}, check.CNIPluginBroken, "GLIBC"},
		"STATUS has a long trace":          {containerd, status("1.1.0", "seq 500 >&2; echo Read-only file system >&2; exit 1"), check.CNINotVisible, "Read-only"},
		"IPAM that the plugin serves":      {containerd, files{confFile: conflist("0.3.1", `{"type":"x","ipam":{"type":"azure-cns"}}`), "/opt/cni/bin/x": plugin("exit 0")}, check.OK, ""},
		"a directory that is ignored":      {loaded(Network{"net", []string{"bridge"}}), files{confFile: good, "/etc/cni/net.d/net/a.conf": `{"type":"gone"}`}, check.OK, ""},
		"that hides no other fault":        {containerd, files{confFile: conflist("1.0.0", bridge+`,{"type":"gone"}`), "/opt/cni/bin/bridge": "#!/bin/sh\nkill -SYS $$"}, check.CNIPluginMissing, "gone"},
		"runtime not ready":                {Runtime{Name: "containerd", NetworkMessage: "why"}, files{confFile: good}, check.CNINotLoaded, "why"},
		"runtime has an older config":      {loaded(Network{"old", []string{"gone"}}), files{confFile: good}, check.CNINotLoaded, `"old"`},
		"runtime needs loopback":           {Runtime{NetworkReady: true, CallsLoopback: true}, files{confFile: good}, check.CNIPluginMissing, "loopback"},
		"runtime's own directories":        {Runtime{NetworkReady: true, ConfDir: "/k3s", BinDirs: []string{"/none", "/opt/cni/bin"}}, files{"/k3s/a.conflist": good}, check.OK, "/k3s"},
		"Cilium's socket is stale":         {containerd, files{confFile: conflist("0.3.1", `{"type":"cilium-cni"}`), "/var/run/cilium/cilium.sock": ""}, check.CNIDaemonNotReady, "Cilium"},
		"Calico":                           {containerd, one(`{"type":"calico"}`), check.CNIDaemonNotReady, "/var/lib/calico/nodename"},
		"Calico, file optional":            {containerd, one(`{"type":"calico","nodename_file_optional":true}`), check.OK, ""},
		"Flannel, half written":            {containerd, files{confFile: conflist("0.3.1", `{"type":"flannel"}`), "/run/flannel/subnet.env": "FLANNEL_NETWORK=x"}, check.CNIDaemonNotReady, "subnet.env"},
		"Flannel's delegate":               {containerd, one(`{"type":"flannel","delegate":{"type":"ipvlan"}}`), check.CNIPluginMissing, "ipvlan"},
		"Multus":                           {containerd, one(`{"type":"multus-shim"}`), check.CNIDaemonNotReady, "multus.sock"},
		"DHCP":                             {containerd, one(`{"type":"bridge","ipam":{"type":"dhcp"}}`), check.CNIDaemonNotReady, "dhcp.sock"},
	} {
		if got := verifier(t, c.runtime, c.files).Verify(t.Context()).CNI; got.Reason != c.reason || !strings.Contains(got.Message, c.message) {
			t.Errorf("%s: got %s; want %s with %q", name, got, c.reason, c.message)
		}
	}
}

func TestDaemonsFileMustBeOfThisJoinAndBoot(t *testing.T) {
	for plugin, file := range map[string]string{"calico": "/var/lib/calico/nodename", "flannel": "/run/flannel/subnet.env"} {
		v := verifier(t, containerd, files{confFile: conflist("0.3.1", `{"type":"`+plugin+`"}`), file: "FLANNEL_IPMASQ=true"})
		if got := v.Verify(t.Context()).CNI; !got.OK {
			t.Error(got)
		}
		v.StaleBefore = time.Now().Add(time.Minute)
		if got := v.Verify(t.Context()).CNI; !strings.Contains(got.Message, "from before this join or boot") {
			t.Error(got)
		}
		v = verifier(t, containerd, files{
			confFile: conflist("0.3.1", `{"type":"`+plugin+`"}`), file: "FLANNEL_IPMASQ=true", "/run/systemd/units/invocation:" + plugin + "d.service": "",
		})
		v.StaleBefore = time.Now().Add(time.Minute)
		if got := v.Verify(t.Context()).CNI; !got.OK {
			t.Error("as a service of the host:", got)
		}
	}
}

func TestOldFileCountsIfItsDaemonRunsOutsideAPod(t *testing.T) {
	for cgroup, want := range map[string]bool{"0::/system.slice/overlay.service": true, "0::/kubepods.slice/cri-containerd-1.scope": false} {
		v := verifier(t, containerd, files{
			confFile: conflist("0.3.1", `{"type":"flannel"}`), "/run/flannel/subnet.env": "FLANNEL_IPMASQ=true",
			"/proc/7/comm": "flanneld\n", "/proc/7/cgroup": cgroup,
		})
		v.StaleBefore = time.Now().Add(time.Minute)
		if got := v.Verify(t.Context()).CNI; got.OK != want {
			t.Error(cgroup, got)
		}
	}
}

func TestAwaitEndsWhenTheDaemonAnswers(t *testing.T) {
	v := verifier(t, containerd, files{confFile: conflist("0.3.1", `{"type":"multus-shim","daemonSocketDir":"/"}`)})
	report := v.Verify(t.Context())
	listener, err := net.Listen("unix", v.Root.Path("/multus.sock"))
	if err != nil || report.CNI.OK {
		t.Fatal(report.CNI, err)
	}
	defer listener.Close()
	report.Await(t.Context(), time.Hour, nil)
	if got := v.Verify(t.Context()).CNI; !got.OK {
		t.Fatal(got)
	}
}

func TestOperatorsOwnChecks(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for settings, want := range map[config.CNI]check.Reason{
		{Expect: "net"}: check.OK, {Expect: "cilium"}: check.CNIUnexpectedNetwork, {HealthURL: server.URL}: check.CNIHealthFailing,
		{ConfDir: "/elsewhere"}: check.CNIConfigMissing, {BinDir: "/a:/opt/cni/bin"}: check.OK,
	} {
		v := verifier(t, containerd, files{confFile: conflist("1.0.0", bridge)})
		if v.Config = settings; v.Verify(t.Context()).CNI.Reason != want {
			t.Errorf("%+v does not give %s", settings, want)
		}
	}
}

func TestNothingIsVerifiedWithoutTheRuntime(t *testing.T) {
	v := verifier(t, containerd, files{confFile: conflist("1.0.0", bridge)})
	v.ask = func(context.Context, string) (Runtime, error) { return Runtime{}, errors.New("down") }
	if r := v.Verify(t.Context()); r.Runtime.Reason != check.RuntimeUnavailable || r.CNI.OK || r.Snapshot == "" {
		t.Fatalf("%+v", r)
	}
}

func TestOldConfigOnlyWarns(t *testing.T) {
	v := verifier(t, containerd, files{confFile: conflist("1.0.0", bridge)})
	v.JoinedAt = time.Now().Add(time.Minute)
	if r := v.Verify(t.Context()); r.Leftovers.Reason != check.CNIConfigOld || !r.Leftovers.OK || !r.CNI.OK {
		t.Errorf("%+v", r)
	}
}

func TestMoveLeftoversLosesNothing(t *testing.T) {
	root := fixture.Tree(t, files{confFile: "second", confFile + leftoverSuffix: "first", "/etc/cni/net.d/calico-kubeconfig": "x"})
	if _, err := MoveLeftovers(root, DefaultConfDir); err != nil || Snapshot(root, DefaultConfDir) != "" {
		t.Fatal(err)
	}
	var kept string
	paths, _ := filepath.Glob(root.Path(DefaultConfDir) + "/*")
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		kept += string(content) + " "
	}
	if kept != "first second x " {
		t.Fatal(kept)
	}
}

func TestNoPluginIsRunFromAContainer(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	v := verifier(t, containerd, files{confFile: conflist("1.1.0", `{"type":"x"}`), "/opt/cni/bin/x": "#!/bin/sh\ntouch " + ran})
	v.InContainer = true
	got := v.Verify(t.Context()).CNI
	if _, err := os.Stat(ran); got.Reason != check.OK || err == nil {
		t.Errorf("%s; the plugin has run: %v", got, err == nil)
	}
	fixture.Write(t, v.Root, "/opt/cni/bin/x", "")
	if got := v.Verify(t.Context()).CNI; got.Reason != check.CNIPluginBroken {
		t.Error(got)
	}
}

func TestMaxConfNumIsRead(t *testing.T) {
	for config, want := range map[string]bool{`{"cni":{}}`: false, `{"cni":{"maxConfNum":1}}`: false, `{"cni":{"maxConfNum":2}}`: true, `{"cni":{"maxConfNum":0}}`: true} {
		var r Runtime
		if r.readContainerdInfo(map[string]string{"config": config}); (r.MoreNetworks > 0) != want {
			t.Errorf("%s: %d", config, r.MoreNetworks)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(conflist("1.0.0", bridge), `{"Networks":[{"Config":{"Plugins":[{}]}}]}`)
	f.Fuzz(func(t *testing.T, content, info string) {
		new(Runtime).readContainerdInfo(map[string]string{"cniconfig": info})
		root := fixture.Tree(t, files{"/a.conf": " " + content, "/a.conflist": " " + content})
		for _, file := range []string{"/a.conf", "/a.conflist"} {
			if list, err := parse(root, file, false); err == nil && len(settingsOf(list.Plugins[0]).binaries()) == 0 {
				t.Fatal("a config that parses needs no plugin")
			}
		}
	})
}

func TestNoRemedyMovesAConfigThatIsInUseOrNotAtFault(t *testing.T) {
	podman, gone := conflist("1.0.0", strings.Replace(bridge, "none0", "cni-podman1", 1)), conflist("1.0.0", `{"type":"gone"}`)
	const lease = "/var/lib/cni/networks/net/10.244.1.2"
	for name, c := range map[string]struct {
		runtime Runtime
		files   files
		moves   bool
	}{
		"podman's, unused":         {containerd, files{confFile: podman}, true},
		"podman's, with a lease":   {containerd, files{confFile: podman, lease: "id"}, false},
		"a leftover, with a lease": {containerd, files{confFile: gone, lease: "id"}, true},
		"a leftover, beside pods":  {Runtime{RunsPods: true}, files{confFile: gone, "/var/lib/cni/results/other-1-eth0": "{}"}, true},
		"a network with no leases": {Runtime{RunsPods: true}, files{confFile: gone, "/var/lib/cni/results/net-1-eth0": "{}"}, false},
		"two spaces in its name":   {containerd, files{"/etc/cni/net.d/10-a  b.conflist": "{"}, true},
		"a delegate's fault":       {containerd, files{confFile: conflist("1.0.0", `{"type":"multus","delegates":[{"name":"d","type":"gone"}]}`)}, false},
		"the pods' network":        {Runtime{RunsPods: true}, files{confFile: gone, lease: "id", "/etc/cni/net.d/20.conflist": podman}, false},
		"loopback is missing":      {Runtime{Name: "containerd", CallsLoopback: true}, files{confFile: conflist("1.0.0", bridge)}, false},
	} {
		v := verifier(t, c.runtime, c.files)
		v.JoinedAt = time.Now().Add(time.Hour) // each file is from before the join
		if got := v.Verify(t.Context()).CNI; !got.Faulty() || strings.Contains(got.Remedy, "`mv ") != c.moves {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestPluginOfTheNodesOwnNetworkIsToBeRestored(t *testing.T) {
	const leases = "/var/lib/cni/networks/net"
	gone, joined := conflist("1.0.0", `{"type":"gone"}`), time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		files    files
		old      []string
		restored bool
	}{
		"written since the join":  {files{confFile: gone}, nil, true},
		"used since the join":     {files{confFile: gone, leases + "/lock": ""}, []string{confFile}, true},
		"used only before it":     {files{confFile: gone, leases + "/lock": ""}, []string{confFile, leases}, false},
		"ahead of another config": {files{confFile: gone, "/etc/cni/net.d/20.conflist": conflist("1.0.0", bridge)}, nil, false},
	} {
		v := verifier(t, containerd, c.files)
		v.JoinedAt = joined
		for _, file := range c.old {
			if err := os.Chtimes(v.Root.Path(file), time.Time{}, joined.Add(-time.Hour)); err != nil {
				t.Fatal(err)
			}
		}
		if got := v.Verify(t.Context()).CNI; strings.HasPrefix(got.Remedy, "Restore") != c.restored || strings.Contains(got.Remedy, "`mv ") == c.restored {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestSecretInTheRuntimesMessageIsNotRepeated(t *testing.T) {
	runtime := Runtime{Name: "containerd", NetworkMessage: "login failed with password=hunter2"}
	v := verifier(t, runtime, files{confFile: conflist("1.0.0", `{"type":"x"}`), "/opt/cni/bin/x": plugin("exit 0")})
	v.InContainer = true
	if got := v.Verify(t.Context()).CNI.Message; !strings.Contains(got, "login failed") || strings.Contains(got, "hunter2") {
		t.Error(got)
	}
}
