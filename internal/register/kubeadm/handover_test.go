package kubeadm

import (
	"errors"
	"os"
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
		"stock":             {nil, nil, flagsFile, `KUBELET_KUBEADM_ARGS="` + flag + ` --a=`},
		"no flags":          {files{flagsFile: `KUBELET_KUBEADM_ARGS=""`}, nil, flagsFile, flag},
		"shell":             {nil, execStart("sh", "-ec", "exec kubelet $$KUBELET_KUBEADM_ARGS"), flagsFile, flag},
		"script":            {files{"/run.sh": "#!/bin/sh\n. " + flagsFile + "\nkubelet ${KUBELET_KUBEADM_ARGS}"}, func(u *Unit) { u.Command, u.EnvFiles = []string{"/run.sh"}, nil }, flagsFile, flag},
		"shell and config":  {nil, execStart("sh", "-c", "kubelet $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS"), kubeadmConfig, "providerID"},
		"a later step":      {nil, laterStep("sed", "-i", "s/a/b/", flagsFile), kubeadmConfig, "providerID"},
		"config rewritten":  {nil, laterStep("cp", "/template", kubeadmConfig), flagsFile, flag},
		"rewritten by name": {nil, laterStep("sh", "-c", "cd /var/lib/kubelet; cp /template config.yaml"), flagsFile, flag},
		"Kubespray":         {nil, execStart("kubelet", "$KUBE_LOGTOSTDERR", "$KUBELET_ARGS"), idFile, `KUBE_LOGTOSTDERR="` + flag},
		"written out":       {nil, execStart("kubelet", "--config", kubeadmConfig), kubeadmConfig, stockConfig + `providerID: "a://b"`},
		"one argument":      {nil, execStart("kubelet", "--config", kubeadmConfig, "${KUBELET_KUBEADM_ARGS}"), kubeadmConfig, "providerID"},
		"quoted":            {nil, execStart("sh", "-c", `kubelet $KUBELET_CONFIG_ARGS "$KUBELET_KUBEADM_ARGS"`), kubeadmConfig, "providerID"},
		"its own variable":  {nil, execStart("kubelet", "$KUBELET_KUBEADM_ARGS", "$NODEGATE_KUBELET_ARGS"), idFile, `NODEGATE_KUBELET_ARGS="` + flag},
		"flags overridden":  {files{"/etc/default/kubelet": "KUBELET_KUBEADM_ARGS=--v=2"}, nil, kubeadmConfig, "providerID"},
		"extra flags alone": {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--v=2"}, execStart("kubelet", "$KUBELET_EXTRA_ARGS"), oneStartFile, flag + " --v=2"},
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

func TestWrapperSetsTheRuntimeAndTheProxy(t *testing.T) {
	for script, want := range map[string]string{
		"CRI=unix:/run/other.sock": "/run/other.sock",
		"CRI=$(find-it)":           "",
	} {
		h := observe(t, joining(t, files{"/w": "#!/bin/sh\nexport HTTPS_PROXY=http://proxy:3128\n" + script + "\nkubelet --container-runtime-endpoint=$CRI"}, execStart("/w")))
		if h.Runtime != want || h.NoRuntime.Warning != (want == "") || h.Cluster.Proxy != "http://proxy:3128" {
			t.Errorf("%s: %+v, %q", script, h, h.Cluster.Proxy)
		}
	}
}

func TestWrapperUnsetsTheProxy(t *testing.T) {
	tree := files{"/w": "#!/bin/sh\nunset HTTP_PROXY HTTPS_PROXY\nkubelet", "/etc/default/kubelet": "HTTPS_PROXY=http://proxy:3128"}
	if h := observe(t, joining(t, tree, execStart("/w"))); h.Cluster.URL == "" || h.Cluster.Proxy != "" {
		t.Fatal(h.Cluster.URL, h.Cluster.Proxy)
	}
}

func TestWhatALaterStepMayStart(t *testing.T) {
	for want, change := range map[string]func(*Unit){
		"a later ExecStartPre of kubelet's unit": laterStep("/opt/site/prepare"),
		"an ExecStartPost of kubelet's unit":     func(u *Unit) { u.PostCommands = [][]string{{"/opt/site/route"}} },
		"the program that starts kubelet":        execStart("sh", "-c", "vpn up; exec kubelet $KUBELET_KUBEADM_ARGS"),
		"":                                       func(u *Unit) { u.PreCommands = append([][]string{{"/sbin/swapoff", "-a"}}, u.PreCommands...) },
	} {
		if h := observe(t, joining(t, nil, change)); h.StartsEndpoint != want || h.StartsRuntime != want {
			t.Errorf("got %q and %q, want %q", h.StartsEndpoint, h.StartsRuntime, want)
		}
	}
}

func TestWorkersStaticPodMayBeItsBalancer(t *testing.T) {
	for file, want := range map[string]string{"haproxy.yaml": "a static pod", ".kubelet-keep": ""} {
		if h := observe(t, joining(t, files{"/etc/kubernetes/manifests/" + file: "x"}, nil)); h.StartsEndpoint != want {
			t.Errorf("%s: %q", file, h.StartsEndpoint)
		}
	}
}

func TestProxySetByEnv(t *testing.T) {
	h := observe(t, joining(t, nil, execStart("/usr/bin/env", "HTTPS_PROXY=http://p:1", "kubelet", "$KUBELET_KUBEADM_ARGS")))
	if h.Cluster.Proxy != "http://p:1" || h.StartsEndpoint == "" {
		t.Errorf("%+v", h)
	}
}

func TestCloudControllerThatALaterStepAdds(t *testing.T) {
	for flag, want := range map[string]bool{"--cloud-provider=external": true, "--max-pods=7": false} {
		if h := observe(t, joining(t, nil, laterStep("sed", "-i", "s/--v/"+flag+" &/", flagsFile))); h.ExternalCloud != want {
			t.Error(flag, h.ExternalCloud)
		}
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
		"in sh -c":                 {nil, execStart("/bin/bash", "-c", "exec kubelet --provider-id=a://x $KUBELET_KUBEADM_ARGS"), "a://x"},
		"in a variable of it":      {files{"/etc/default/kubelet": "E=--provider-id=a://x"}, execStart("sh", "-c", "kubelet $KUBELET_KUBEADM_ARGS $E; exit"), "a://x"},
		"in a script":              {files{"/w": "#!/bin/sh\n# --provider-id=a://no\nkubelet \\\n --provider-id \"a://x\" \"$@\""}, execStart("/w", "$KUBELET_KUBEADM_ARGS"), "a://x"},
		"in a globbed file":        {files{"/etc/k.d/a.env": "KUBELET_EXTRA_ARGS=--provider-id=a://x"}, func(u *Unit) { u.EnvFiles = []string{flagsFile, "/etc/k.d/*.env"} }, "a://x"},
		"a placeholder":            {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=a://$ID"}, nil, "a://$ID"},
		"from a command":           {nil, execStart("sh", "-c", "kubelet --provider-id=a://$$(cat /id) $KUBELET_KUBEADM_ARGS"), unknown},
		"from a script's own":      {files{"/w": "#!/bin/sh\nA=--provider-id=a://x\nkubelet $A $KUBELET_KUBEADM_ARGS"}, execStart("/w"), "a://x"},
		"assigned in a branch":     {files{"/w": "#!/bin/sh\n[ -e /x ] && I=a://x\nkubelet --provider-id=$I $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"assigned twice":           {files{"/w": "#!/bin/sh\nif x; then\nI=a://x\nelse\nI=a://y\nfi\nkubelet --provider-id=$I $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"one for each host":        {files{"/w": "#!/bin/sh\ncase $h in\na) set -- --provider-id=a://x ;;\nb) set -- --provider-id=a://y ;;\nesac\nkubelet $KUBELET_KUBEADM_ARGS $@"}, execStart("/w"), unknown},
		"with a default":           {files{"/etc/default/kubelet": "E=--provider-id=a://x"}, execStart("sh", "-c", "kubelet $KUBELET_KUBEADM_ARGS $${E:-}"), "a://x"},
		"by eval":                  {files{"/etc/default/kubelet": "E=--provider-id=a://x"}, execStart("sh", "-c", "kubelet $KUBELET_KUBEADM_ARGS $$(printenv E)"), unknown},
		"sourced in a branch":      {files{"/o": "O=--provider-id=a://x"}, execStart("sh", "-c", "if [ -f /o ]; then . /o; fi; kubelet $O $KUBELET_KUBEADM_ARGS"), "a://x"},
		"in a second script":       {files{"/w": "#!/bin/sh\nexec /x $KUBELET_KUBEADM_ARGS", "/x": "#!/bin/sh\nkubelet --provider-id=a://x $@"}, execStart("/w"), unknown},
		"for a computed name":      {nil, execStart("sh", "-c", "kubelet --hostname-override=`hostname -f` --provider-id=a://x $KUBELET_KUBEADM_ARGS"), unknown},
		"filled in later":          {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=a://__H__"}, laterStep("sed", "-i", "s/__H__/a/", "/etc/default/kubelet"), unknown},
		"copied in later":          {files{"/site.conf": "providerID: a://x"}, laterStep("cp", "/site.conf", "/run/kubelet.d"), unknown},
		"from a later step":        {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id=PROVIDER_ID"}, laterStep("sed", "-i", "s/PROVIDER_ID/a/"), unknown},
		"from a later file":        {nil, func(u *Unit) { laterStep("gen")(u); u.Command = []string{"kubelet", "--provider-id=a:///${ZONE}/1"} }, unknown},
		"a computed name":          {nil, execStart("sh", "-c", "kubelet --hostname-override=`hostname -f` $KUBELET_KUBEADM_ARGS"), unknown},
		"sourced by wildcard":      {files{"/d/a.env": "O=--hostname-override=n"}, execStart("sh", "-c", "for f in /d/*.env; do . $$f; done; kubelet $$O $KUBELET_KUBEADM_ARGS"), unknown},
		"sourced by variable":      {files{"/d/a": "O=--provider-id=a://x", "/w": "#!/bin/sh\nD=/d\n. $D/a\nkubelet $O $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"exported":                 {files{"/o": "export O='--provider-id=a://x'"}, execStart("sh", "-c", ". /o; kubelet $O $KUBELET_KUBEADM_ARGS"), "a://x"},
		"sourced, computed":        {files{"/o": `O="--provider-id=a://$(hostname)"`}, execStart("sh", "-c", ". /o; kubelet $O $KUBELET_KUBEADM_ARGS"), unknown},
		"a name in an array":       {files{"/w": "#!/bin/bash\nA=(--v=2 --hostname-override=n)\nkubelet $KUBELET_KUBEADM_ARGS ${A[@]}"}, execStart("/w"), unknown},
		"a name in a script":       {files{"/w": "#!/bin/sh\n A=--hostname-override=n\nkubelet $A $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"a later name":             {nil, laterStep("sed", "-i", "s/--v/--hostname-override=n &/", flagsFile), unknown},
		"a later host name":        {nil, laterStep("/bin/hostname", "-F", "/etc/site-name"), unknown},
		"set by hostnamectl":       {nil, laterStep("sh", "-c", "hostnamectl hostname $$(cat /n)"), unknown},
		"a name that is read":      {nil, laterStep("sh", "-c", "logger $$(hostname -s) $$(hostname) `hostname`\necho"), ""},
		"from run-parts":           {files{"/pre.d/10": "#!/bin/sh\necho providerID: a://x"}, laterStep("/bin/run-parts", "/pre.d"), unknown},
		"a script on PATH":         {files{"/usr/local/bin/w": "#!/bin/sh\nkubelet --provider-id=a://x $@"}, execStart("w", "$KUBELET_KUBEADM_ARGS"), "a://x"},
		"an empty flag":            {files{"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=--provider-id="}, nil, unknown},
		"a neighbour's, rewritten": {files{kubeadmConfig: stockConfig + "providerID: byoh://other/5dad68bce288c0ac\n"}, nil, ""},
		"in the agent's form":      {files{kubeadmConfig: stockConfig + "providerID: byoh://node-1/9f86d081884c7d65\n"}, nil, "byoh://node-1/9f86d081884c7d65"},
		"by printf":                {files{"/w": "#!/bin/sh\nS=$(printf -- '--provider-id=a://%s' \"$(cat /tag)\")\nkubelet $S $KUBELET_KUBEADM_ARGS"}, execStart("/w"), unknown},
		"a misspelt key":           {files{kubeadmConfig: stockConfig + "providerId: a://x"}, nil, ""},
		"a copy would age":         {nil, func(u *Unit) { laterStep("gen")(u); u.Command = []string{"kubelet", "$KUBELET_EXTRA_ARGS"} }, unknown},
		"no place for any":         {nil, execStart("kubelet", "--config=/etc/own.yaml"), unknown},
		"an unrelated step":        {nil, laterStep("/bin/swapoff", "-a"), ""},
		"a config in JSON":         {files{kubeadmConfig: `{"kind": "KubeletConfiguration"}`}, execStart("kubelet", "--config="+kubeadmConfig), unknown},
	} {
		h := joining(t, c.files, c.change).Observe(t.Context(), byoh)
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
	p := joining(t, nil, laterStep("sed", "-i", "s/--old//", flagsFile))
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
