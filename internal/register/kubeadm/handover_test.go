package kubeadm

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/register"
	"nodegate/test/fixture"
)

const (
	stockFlags  = `KUBELET_KUBEADM_ARGS="--a='\$x \"y\"'"` + "\n"
	stockConfig = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
)

func joining(t *testing.T, more files, change func(*Unit)) *PreStart {
	p := platform(t, files{defaultBootstrap: bootstrap, flagsFile: stockFlags, kubeadmConfig: stockConfig})
	for name, content := range more {
		fixture.Write(t, p.Root, name, content)
	}
	unit := p.Systemd.(fakeSystemd).unit
	if change != nil {
		change(&unit)
	}
	p.Systemd = fakeSystemd{unit: unit}
	return p
}

func execStart(words ...string) func(*Unit) { return func(u *Unit) { u.Command = words } }

// step is an ExecStartPre of the operator's, which has run by the time of the hold.
func step(words ...string) func(*Unit) {
	return func(u *Unit) { u.PreCommands = append([][]string{words}, u.PreCommands...) }
}

// laterStep is from a drop-in that sorts even after the agent's.
func laterStep(words ...string) func(*Unit) {
	return func(u *Unit) { u.PreCommands = append(u.PreCommands, words) }
}

func start(t *testing.T, p *PreStart, args register.KubeletArgs) {
	t.Helper()
	h := observe(t, p)
	if err := errors.Join(p.Prepare(t.Context(), h, args), p.Start(t.Context(), h, args)); err != nil {
		t.Fatal(err)
	}
}

func read(p *PreStart, file string) string {
	content, _ := p.Root.Read(file)
	return string(content)
}

func TestIDGoesWhereItReachesKubelet(t *testing.T) {
	const flag = "--provider-id=a://b"
	for name, c := range map[string]struct {
		files      files
		change     func(*Unit)
		file, want string
	}{
		"stock":               {nil, nil, flagsFile, `KUBELET_KUBEADM_ARGS="` + flag + ` --a=`},
		"no flags":            {files{flagsFile: `KUBELET_KUBEADM_ARGS=""`}, nil, flagsFile, flag},
		"a step":              {nil, step("sed", "-i", "s/a/b/", flagsFile), flagsFile, flag},
		"passed to a wrapper": {nil, execStart("nice", "kubelet", "$KUBELET_KUBEADM_ARGS"), flagsFile, flag},
		"a script":            {files{"/run.sh": "#!/bin/sh\nkubelet --config " + kubeadmConfig}, execStart("/run.sh"), kubeadmConfig, "providerID"},
		"a script that asks":  {files{"/run.sh": "#!/bin/sh\nkubelet $NODEGATE_KUBELET_ARGS"}, execStart("/run.sh"), idFile, `NODEGATE_KUBELET_ARGS="` + flag},
		"shell and config":    {nil, execStart("sh", "-c", "kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS"), kubeadmConfig, "providerID"},
		"a later step":        {nil, laterStep("sed", "-i", "s/a/b/", flagsFile), kubeadmConfig, "providerID"},
		"Kubespray":           {nil, execStart("kubelet", "$KUBE_LOGTOSTDERR", "$KUBELET_ARGS"), idFile, `KUBE_LOGTOSTDERR="` + flag},
		"written out":         {nil, execStart("kubelet", "--config", kubeadmConfig), kubeadmConfig, stockConfig + `providerID: "a://b"`},
		"one argument":        {nil, execStart("kubelet", "--config", kubeadmConfig, "${KUBELET_KUBEADM_ARGS}"), kubeadmConfig, "providerID"},
		"quoted":              {nil, execStart("sh", "-c", `kubelet $KUBELET_CONFIG_ARGS "$KUBELET_KUBEADM_ARGS"`), kubeadmConfig, "providerID"},
		"its own variable":    {nil, execStart("kubelet", "$KUBELET_KUBEADM_ARGS", "$NODEGATE_KUBELET_ARGS"), idFile, `NODEGATE_KUBELET_ARGS="` + flag},
		"flags overridden":    {files{"/etc/default/kubelet": "KUBELET_KUBEADM_ARGS=--v=2"}, nil, kubeadmConfig, "providerID"},
		"extra flags alone":   {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--v=2"}, execStart("kubelet", "$KUBELET_EXTRA_ARGS"), oneStartFile, flag + " --v=2"},
	} {
		p := joining(t, c.files, c.change)
		flags, before := read(p, flagsFile), observe(t, p)
		for _, args := range []register.KubeletArgs{{ProviderID: "a://old"}, {ProviderID: "a://b"}, {ProviderID: "a://b"}, {KeepID: true}} {
			start(t, p, args)
		}
		all := read(p, flagsFile) + read(p, kubeadmConfig) + read(p, oneStartFile)
		if after := observe(t, p); !strings.Contains(read(p, c.file), c.want) || strings.Count(all, "a://") > 1 || after.GivenID != "" || after.Join != before.Join {
			t.Errorf("%s: %+v\n%s", name, after, all)
		}

		start(t, p, register.KubeletArgs{})
		if read(p, flagsFile) != flags || read(p, kubeadmConfig) != stockConfig || p.Root.Exists(idFile) || p.Root.Exists(oneStartFile) {
			t.Errorf("%s: taking the ID away left\n%s%s", name, read(p, flagsFile), read(p, kubeadmConfig))
		}
	}
}

func TestFlagIsStillTheAgentsAfterKubeadmSortsIt(t *testing.T) {
	p := joining(t, nil, nil)
	start(t, p, register.KubeletArgs{ProviderID: "a://b"})
	fixture.Write(t, p.Root, flagsFile, `KUBELET_KUBEADM_ARGS="--a --provider-id=a://b"`)
	if start(t, p, register.KubeletArgs{ProviderID: "a://b"}); strings.Count(read(p, flagsFile), "a://b") != 1 || observe(t, p).GivenID != "" {
		t.Fatal(read(p, flagsFile))
	}
}

func TestNeighboursFlagIsReplaced(t *testing.T) {
	const ours = "byoh://w1/0123456789abcdef"
	p := joining(t, nil, nil)
	start(t, p, register.KubeletArgs{ProviderID: ours})
	fixture.Write(t, p.Root, flagsFile, `KUBELET_KUBEADM_ARGS="--provider-id=byoh://w2/fedcba9876543210 --a"`)
	given := observe(t, p).GivenID
	if start(t, p, register.KubeletArgs{ProviderID: ours}); given != "" || read(p, flagsFile) != `KUBELET_KUBEADM_ARGS="--provider-id=`+ours+` --a"` {
		t.Fatal(given, read(p, flagsFile))
	}
}

func TestWhatAScriptMentionsIsUnknownUntilKubeletRuns(t *testing.T) {
	const script = "#!/bin/sh\nkubelet --container-runtime-endpoint=$(find-it) --cloud-provider=external --hostname-override=$N $KUBELET_CONFIG_ARGS"
	p := joining(t, files{"/w": script}, func(u *Unit) { u.Command, u.MainPID = []string{"/w"}, 7 })
	if h := p.Platform.Observe(t.Context(), config.Default()); h.Runtime != "" || !h.NoRuntime.Warning || !h.ExternalCloud {
		t.Errorf("%+v", h)
	}
	fixture.Write(t, p.Root, "/proc/8/comm", "kubelet\n")
	fixture.Write(t, p.Root, "/proc/8/stat", "8 (kubelet) S 7"+strings.Repeat(" 0", 48))
	fixture.Write(t, p.Root, "/proc/8/cmdline", "kubelet\x00--container-runtime-endpoint=unix:/run/other.sock\x00--hostname-override=n\x00--provider-id=a://x\x00")
	if h := p.Platform.Observe(t.Context(), config.Default()); h.Runtime != "/run/other.sock" || h.ExternalCloud || h.NodeName != "n" || h.GivenID != "a://x" {
		t.Errorf("%+v", h)
	}
}

func TestRunningKubeletsFlagIsStillTheAgents(t *testing.T) {
	p := joining(t, files{"/proc/7/cmdline": "/usr/bin/kubelet\x00--provider-id=a://b\x00--hostname-override=n\x00"}, func(u *Unit) { u.MainPID = 7 })
	start(t, p, register.KubeletArgs{ProviderID: "a://b"})
	if h := p.Platform.Observe(t.Context(), config.Default()); h.GivenID != "" || h.NodeName != "n" {
		t.Errorf("%+v", h)
	}
}

func TestWhatAScriptHidesIsReportedAheadOfTheJoin(t *testing.T) {
	byoh := config.Default()
	byoh.ProviderID.Name = "byoh"
	for script, want := range map[string]string{
		"kubelet $KUBELET_CONFIG_ARGS":                                "",
		"kubelet --config=/etc/own.yaml $KUBELET_KUBEADM_ARGS":        "$NODEGATE_KUBELET_ARGS",
		"kubelet --config=/etc/own.yaml $NODEGATE_KUBELET_ARGS":       "",
		`kubelet $KUBELET_CONFIG_ARGS --config="$OWN"`:                "$NODEGATE_KUBELET_ARGS",
		"cp /own " + kubeadmConfig + "; kubelet $KUBELET_CONFIG_ARGS": "$NODEGATE_KUBELET_ARGS",
		"kubelet $KUBELET_CONFIG_ARGS --cloud-provider=$C":            "KUBELET_EXTRA_ARGS",
		"PATH=/opt/bin:/bin; kubelet $KUBELET_CONFIG_ARGS":            "",
		"HTTPS_PROXY=http://proxy:3128 kubelet $KUBELET_CONFIG_ARGS":  "Environment=",
	} {
		p := platform(t, files{"/w": "#!/bin/sh\n" + script, "/opt/bin/unrelated": "hostnamectl"})
		unit := p.Systemd.(fakeSystemd).unit
		unit.Command = []string{"/w"}
		p.Systemd = fakeSystemd{unit: unit}
		if h := p.Observe(t.Context(), byoh); h.Kubelet.Warning != (want != "") || !strings.Contains(h.Kubelet.Remedy, want) {
			t.Errorf("%s: %+v", script, h.Kubelet)
		}
	}
}

func TestOnlyAStaticPodThatCanListenMayBeTheEndpoint(t *testing.T) {
	for _, c := range []struct {
		file, spec string
		want       bool
	}{
		{"lb.yaml", "hostNetwork: true, containers: [{}]", true}, {"lb.yaml", "containers: [{ports: [{hostPort: 6443}]}]", true},
		{"app.yaml", "containers: [{}]", false}, {".lb.yaml", "hostNetwork: true, containers: [{}]", false},
	} {
		if h := observe(t, joining(t, files{"/etc/kubernetes/manifests/" + c.file: "spec: {" + c.spec + "}"}, nil)); h.HasNetworkPod != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestEditThatFailsIsReported(t *testing.T) {
	p := joining(t, nil, nil)
	h := observe(t, p)
	if err := errors.Join(os.Remove(p.Root.Path(kubeadmConfig)), os.Mkdir(p.Root.Path(kubeadmConfig), 0o755)); err != nil {
		t.Fatal(err)
	}
	err := p.Start(t.Context(), h, register.KubeletArgs{ProviderID: "a://b"})
	if err == nil || !strings.Contains(err.Error(), "config.yaml") || !strings.Contains(read(p, oneStartFile), "a://b") {
		t.Fatal(err, read(p, oneStartFile))
	}
}

func TestLinkedFlagsFileStaysALink(t *testing.T) {
	p := platform(t, files{defaultBootstrap: bootstrap, flagsFile: "-> real", "/var/lib/kubelet/real": stockFlags})
	start(t, p, register.KubeletArgs{ProviderID: "a://b"})
	if target, _ := os.Readlink(string(p.Root) + flagsFile); target != "real" || !strings.Contains(read(p, flagsFile), "a://b") {
		t.Fatal(target, read(p, flagsFile))
	}
}

func TestOperatorsIDIsSeenOrLeftAlone(t *testing.T) {
	byoh := config.Default()
	byoh.ProviderID.Name = "byoh"
	const unknown = "?"
	for name, c := range map[string]struct {
		files  files
		change func(*Unit)
		want   string
	}{
		"in sh -c":                  {nil, execStart("/bin/bash", "-c", "exec kubelet --provider-id=a://x $KUBELET_KUBEADM_ARGS"), unknown},
		"in a variable of it":       {files{"/etc/default/kubelet": "E=--provider-id=a://x"}, execStart("sh", "-c", "kubelet $KUBELET_KUBEADM_ARGS $E; exit"), unknown},
		"in a script":               {files{"/w": "#!/bin/sh\n# --provider-id=a://no\nkubelet \\\n --provider-id \"a://x\" \"$@\""}, execStart("/w", "$KUBELET_KUBEADM_ARGS"), unknown},
		"in a globbed file":         {files{"/etc/k.d/a.env": "KUBELET_EXTRA_ARGS=--provider-id=a://x"}, func(u *Unit) { u.EnvFiles = []string{flagsFile, "/etc/k.d/*.env"} }, "a://x"},
		"a placeholder":             {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=a://$ID"}, nil, "a://$ID"},
		"from a command":            {nil, execStart("sh", "-c", "kubelet --provider-id=a://$$(cat /id) $KUBELET_KUBEADM_ARGS"), unknown},
		"from a script's own":       {files{"/w": "#!/bin/sh\nA=--provider-id=a://x\nkubelet $A $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"assigned in a branch":      {files{"/w": "#!/bin/sh\n[ -e /x ] && I=a://x\nkubelet --provider-id=$I $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"assigned twice":            {files{"/w": "#!/bin/sh\nif x; then\nI=a://x\nelse\nI=a://y\nfi\nkubelet --provider-id=$I $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"one for each host":         {files{"/w": "#!/bin/sh\ncase $h in\na) set -- --provider-id=a://x ;;\nb) set -- --provider-id=a://y ;;\nesac\nkubelet $KUBELET_KUBEADM_ARGS $@"}, execStart("/w"), unknown},
		"with a default":            {files{"/etc/default/kubelet": "E=--provider-id=a://x"}, execStart("sh", "-c", "kubelet $KUBELET_KUBEADM_ARGS $${E:-}"), unknown},
		"by eval":                   {files{"/etc/default/kubelet": "E=--provider-id=a://x"}, execStart("sh", "-c", "kubelet $KUBELET_KUBEADM_ARGS $$(printenv E)"), unknown},
		"sourced in a branch":       {files{"/o": "O=--provider-id=a://x"}, execStart("sh", "-c", "if [ -f /o ]; then . /o; fi; kubelet $O $KUBELET_KUBEADM_ARGS"), unknown},
		"in a second script":        {files{"/w": "#!/bin/sh\nexec /x $KUBELET_KUBEADM_ARGS", "/x": "#!/bin/sh\nkubelet --provider-id=a://x $@"}, execStart("/w"), unknown},
		"for a computed name":       {nil, execStart("sh", "-c", "kubelet --hostname-override=`hostname -f` --provider-id=a://x $KUBELET_KUBEADM_ARGS"), unknown},
		"filled in later":           {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=a://__H__"}, laterStep("sed", "-i", "s/__H__/a/", "/etc/default/kubelet"), unknown},
		"copied in later":           {files{"/site.conf": "providerID: a://x"}, laterStep("cp", "/site.conf", "/run/kubelet.d"), unknown},
		"from a later step":         {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=PROVIDER_ID"}, laterStep("sed", "-i", "s/PROVIDER_ID/a/"), unknown},
		"a computed name":           {nil, execStart("sh", "-c", "kubelet --hostname-override=`hostname -f` $KUBELET_KUBEADM_ARGS"), unknown},
		"sourced by wildcard":       {files{"/d/a.env": "O=--hostname-override=n"}, execStart("sh", "-c", "for f in /d/*.env; do . $$f; done; kubelet $$O $KUBELET_KUBEADM_ARGS"), unknown},
		"sourced by variable":       {files{"/d/a": "O=--provider-id=a://x", "/w": "#!/bin/sh\nD=/d\n. $D/a\nkubelet $O $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"exported":                  {files{"/o": "export O='--provider-id=a://x'"}, execStart("sh", "-c", ". /o; kubelet $O $KUBELET_KUBEADM_ARGS"), unknown},
		"sourced, computed":         {files{"/o": `O="--provider-id=a://$(hostname)"`}, execStart("sh", "-c", ". /o; kubelet $O $KUBELET_KUBEADM_ARGS"), unknown},
		"a name in an array":        {files{"/w": "#!/bin/bash\nA=(--v=2 --hostname-override=n)\nkubelet $KUBELET_KUBEADM_ARGS ${A[@]}"}, execStart("/w"), unknown},
		"a name in a script":        {files{"/w": "#!/bin/sh\n A=--hostname-override=n\nkubelet $A $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"a later name":              {nil, laterStep("sed", "-i", "s/--v/--hostname-override=n &/", flagsFile), unknown},
		"a later host name":         {nil, laterStep("/bin/hostname", "-F", "/etc/site-name"), unknown},
		"set by hostnamectl":        {nil, laterStep("sh", "-c", "hostnamectl hostname $$(cat /n)"), unknown},
		"a name that is read":       {nil, laterStep("sh", "-c", "logger $$(hostname -s) $$(hostname) `hostname`\necho"), ""},
		"from run-parts":            {files{"/pre.d/10": "#!/bin/sh\necho providerID: a://x"}, laterStep("/bin/run-parts", "/pre.d"), unknown},
		"a script on PATH":          {files{"/usr/local/bin/w": "#!/bin/sh\nkubelet --provider-id=a://x $@"}, execStart("w", "$KUBELET_KUBEADM_ARGS"), unknown},
		"an empty flag":             {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id="}, nil, unknown},
		"a neighbour's, rewritten":  {files{kubeadmConfig: stockConfig + "providerID: byoh://other/5dad68bce288c0ac\n"}, nil, ""},
		"in the agent's form":       {files{kubeadmConfig: stockConfig + "providerID: byoh://node-1/9f86d081884c7d65\n"}, nil, "byoh://node-1/9f86d081884c7d65"},
		"by printf":                 {files{"/w": "#!/bin/sh\nS=$(printf -- '--provider-id=a://%s' \"$(cat /tag)\")\nkubelet $S $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"a misspelt key":            {files{kubeadmConfig: stockConfig + "providerId: a://x"}, nil, ""},
		"no place for any":          {nil, execStart("kubelet", "--config=/etc/own.yaml"), unknown},
		"a step that has run":       {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=a://x"}, step("sed", "-i", "s/PROVIDER_ID/x/"), "a://x"},
		"passed to a wrapper":       {nil, execStart("nice", "kubelet", "--provider-id=a://x", "$KUBELET_KUBEADM_ARGS"), "a://x"},
		"in the unit, for a script": {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=a://x"}, execStart("sh", "-c", "kubelet $KUBELET_EXTRA_ARGS"), "a://x"},
		"in the unit, for eval":     {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=a://$(hostname)"}, execStart("sh", "-c", "eval kubelet $KUBELET_EXTRA_ARGS"), unknown},
		"beside the script":         {files{"/opt/w": "#!/bin/sh\n. $(dirname $0)/site.sh", "/opt/site.sh": "O=--hostname-override=n"}, execStart("/opt/w"), unknown},
		"in kubelet's log":          {files{"/var/log/k": "--provider-id="}, execStart("sh", "-c", "kubelet $KUBELET_CONFIG_ARGS 2>/var/log/k"), ""},
		"in a comment":              {files{"/w": "#!/bin/sh\n# no --provider-id here\nkubelet $KUBELET_CONFIG_ARGS"}, execStart("/w"), ""},
		"an unrelated step":         {nil, laterStep("/bin/swapoff", "-a"), ""},
		"a config in JSON":          {files{kubeadmConfig: `{"kind": "KubeletConfiguration"}`}, execStart("kubelet", "--config="+kubeadmConfig), unknown},
	} {
		h := joining(t, c.files, func(u *Unit) {
			if c.change != nil {
				c.change(u)
			}
			if name != "no place for any" { // so that only the search can be a reason to give no ID
				u.Command = append(slices.Clip(u.Command), "$KUBELET_CONFIG_ARGS")
			}
		}).Observe(t.Context(), byoh)
		got := h.GivenID
		if h.CannotSetID && h.Kubelet.Reason == check.KubeletUnitUnsupported {
			got += unknown
		}
		if got != c.want || h.Kubelet.Blocks() {
			t.Errorf("%s: got %q, want %q; %s", name, got, c.want, h.Kubelet)
		}
	}
}

func TestRecordedIDGivesWayToOneThatTheUnitWorksOut(t *testing.T) {
	p := joining(t, nil, execStart("sh", "-c", "kubelet --provider-id=a://$$(cat /rack) $KUBELET_KUBEADM_ARGS"))
	if start(t, p, register.KubeletArgs{ProviderID: "a://recorded"}); read(p, flagsFile) != stockFlags {
		t.Fatal(read(p, flagsFile))
	}
}

func TestStepThatEditsTheFlagsBeginsNoNewJoin(t *testing.T) {
	p := joining(t, nil, step("sed", "-i", "s/--old//", flagsFile))
	before := observe(t, p).Join
	if err := os.Chtimes(p.Root.Path(flagsFile), time.Time{}, time.Now().Add(time.Hour)); err != nil || observe(t, p).Join != before {
		t.Fatal("the deadline would start again", err)
	}
}

func TestUnregisteredRunIsForOneStart(t *testing.T) {
	p := platform(t, files{defaultKubeconfig: bootstrap, manifest: apiserver("x"), flagsFile: stockFlags})
	start(t, p, register.KubeletArgs{ProviderID: "a://b", Unregistered: true})
	if !p.startedUnregistered() || strings.Contains(read(p, flagsFile), noRegistration) || !strings.Contains(read(p, oneStartFile), "a://b") {
		t.Fatal(read(p, flagsFile), read(p, oneStartFile))
	}
	p.Systemd = fakeSystemd{unit: p.unit, startErr: errors.New("masked")}
	if start(t, p, register.KubeletArgs{Unregistered: true}); p.startedUnregistered() {
		t.Fatal("kubelet runs unregistered, with no daemon to end that")
	}
}

func TestHandedIDStaysWhenAScriptAppears(t *testing.T) {
	p := joining(t, files{"/w": "#!/bin/sh\nlogger provider-id; kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS"}, nil)
	start(t, p, register.KubeletArgs{ProviderID: "a://b"})
	unit, flags := p.unit, read(p, flagsFile)
	unit.Command = []string{"/w"}
	p.Systemd = fakeSystemd{unit: unit}
	if start(t, p, register.KubeletArgs{ProviderID: "a://b"}); read(p, flagsFile) != flags || read(p, kubeadmConfig) != stockConfig {
		t.Fatal(read(p, flagsFile), read(p, kubeadmConfig))
	}
}

func TestHandedIDMovesWhenAScriptDropsKubeadmsFlags(t *testing.T) {
	p := joining(t, files{"/w": "#!/bin/sh\nkubelet --config=" + kubeadmConfig}, nil)
	start(t, p, register.KubeletArgs{ProviderID: "a://b"})
	unit := p.unit
	unit.Command = []string{"/w"}
	p.Systemd = fakeSystemd{unit: unit}
	if start(t, p, register.KubeletArgs{ProviderID: "a://b"}); !strings.Contains(read(p, kubeadmConfig), "a://b") {
		t.Fatal(read(p, flagsFile), read(p, kubeadmConfig))
	}
}

func TestOtherProgramsFlagsInAScriptAreNotKubelets(t *testing.T) {
	const script = "#!/bin/sh\nkubectl --kubeconfig=/etc/kubernetes/admin.conf get ns\nlogger no --cloud-provider\nkubelet $KUBELET_KUBECONFIG_ARGS"
	h := observe(t, joining(t, files{"/w": script}, execStart("/w")))
	if h.ExternalCloud || slices.Contains(h.Watch, adminKubeconfig) { // under a cloud controller, a joined kubelet would lose its ID
		t.Fatalf("%+v", h)
	}
}
