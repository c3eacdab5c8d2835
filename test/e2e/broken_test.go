package e2e

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

const (
	podnet       = "/etc/cni/net.d/00-podnet.conflist"
	podnetLeases = "/var/lib/cni/networks/podnet"
	webhooks     = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
	policies     = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
)

func joinHealthy(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.InstallAgent(tinyWindow)
	w.InstallCNI()
	c.Join(w)
	c.AwaitCondition(w.Name, "Ready", yes)
	withAgent(func() { awaitTheTrialsEnd(t, c, w) })
}

func useRange(w *lab.Host, cidr string) {
	w.Run(dropTheTrialsBridge + "rm -rf " + podnetLeases)
	w.Write(podnet, strings.Replace(lab.BridgeCNI, "10.244.0.0/16", cidr, 1))
}

// brokenNodes each look well to a check that only knows its own patterns.
var brokenNodes = map[string]diagnosis{
	"empty-results": { // containerd 2 ignores such files, so this needs the lab's default
		running: true,
		later: func(_ *lab.Cluster, w *lab.Host) {
			w.Run("truncate -s 0 /var/lib/cni/results/*")
			w.Reboot()
		},
		symptom: logs("kubelet", "KillPodSandboxError"),
		first:   []string{"PodFailing", "default/empty-results", "unexpected end of JSON input"},
		says:    []string{`/var/lib/cni/results has empty files.*podnet-\w+-eth0`},
	},
	"plugin-gone": {
		later:   sh("mv /opt/cni/bin/bridge /root/"),
		symptom: logs("kubelet", "CreatePodSandboxError"),
		first:   []string{"CNIPluginMissing", "bridge"},
		says:    []string{"Restore that plugin", `default/plugin-gone gets no sandbox.*failed to find plugin`},
		never:   []string{"Passed:.*pods", "`mv ", "Remove that config"},
		remedy:  by(sh("mv /root/bridge /opt/cni/bin/")),
	},
	"own-balancer": {
		later: func(c *lab.Cluster, w *lab.Host) {
			addBalancerPod(c, w)
			lab.Eventually(c.T, "the balancer answers", func() bool { return w.OK("curl -ksf https://127.0.0.1:7443/readyz") })
			w.Run(`sed -i 's|server: .*|server: https://127.0.0.1:7443\n    tls-server-name: kubernetes|' /etc/kubernetes/kubelet.conf
				sed -i /resolvConf/d ` + kubeletConfig + "; echo 'resolvConf: /run/systemd/resolve/resolv.conf' >>" + kubeletConfig)
			w.Reboot()
		},
		symptom: logs("kubelet", "CreatePodSandboxError"),
		first:   []string{"SandboxFailing", "default/lb-", "/run/systemd/resolve/resolv.conf: no such file"},
		says:    []string{"ConnectionRefused"},
	},
	"overlap": {
		later:   func(_ *lab.Cluster, w *lab.Host) { useRange(w, strings.TrimSuffix(lab.VIP, "250")+"240/28") },
		symptom: when("the first pod has cut the host off", "ip route get "+lab.VIP+" | grep cni0"),
		first:   []string{"PodRangeOverlap", ".240/28 on cni0", lab.VIP},
		remedy: by(func(_ *lab.Cluster, w *lab.Host) {
			w.InstallCNI()
			w.Reboot()
		}),
	},
	"new-id": {
		later:   sh(withFlags("--provider-id=scaleway://instance/fr-par-1/new") + restartKubelet),
		symptom: when("kubelet runs with an ID that its Node does not have", "pgrep -f '^/usr/bin/kubelet.*scaleway'"),
		first:   []string{"IDMismatch", "kubelet runs with scaleway://instance/fr-par-1/new", "has byoh://new-id/"},
		remedy:  func(_ *lab.Cluster, w *lab.Host, commands []string) { w.Run(withFlags("") + "; " + commands[0]) },
	},
	"old-proxy": {
		later: func(_ *lab.Cluster, w *lab.Host) {
			w.Write(dropIns+"proxy.conf", lab.Service("Environment=HTTPS_PROXY=http://127.0.0.1:3128"))
			w.Run("systemctl daemon-reload" + restartKubelet)
			w.KubeletArgs()
			w.Run("rm " + dropIns + "proxy.conf; systemctl daemon-reload")
		},
		symptom: logs("kubelet", "proxyconnect"),
		first:   []string{"ProxyFailure", "127.0.0.1:3128"},
		remedy:  by(sh("systemctl restart kubelet")),
	},
	"leases": {
		later: func(c *lab.Cluster, w *lab.Host) {
			useRange(w, "10.244.0.0/24")
			addPod(c, w, "leases-kept", "", "")
			kept := c.AwaitPodRunning("leases-kept")
			w.Run("cd " + podnetLeases + "; for i in $(seq 2 254); do [ 10.244.0.$i = " + kept + ` ] || printf '%064d\r\neth0' $i >10.244.0.$i; done`)
		},
		symptom: symptom{"a pod keeps getting no address", func(c *lab.Cluster, w *lab.Host) bool {
			condition := c.Condition(w.Name, "NodegateCNIReady")
			return strings.Count(w.Journal("kubelet"), "CreatePodSandboxError") > 3 && (lab.WithoutAgent || (condition.Status == no && condition.Reason == "SandboxFailing"))
		}},
		first: []string{"SandboxFailing", "no IP addresses available"},
		says:  []string{"252 leases in " + podnetLeases},
		never: []string{"larger range"},
		remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
			eachCommand(c, w, commands)
			first := c.AwaitPodRunning(w.Name)
			eachCommand(c, w, commands) // a second run takes nothing more
			w.Run("cd " + podnetLeases + "; [ $(ls 10.* | wc -l) = 2 ]; ls " + first + " " + c.Pod("leases-kept").Status.PodIP)
			c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
		},
	},
	"webhook": {
		running: true,
		later: func(c *lab.Cluster, _ *lab.Host) {
			c.Must(http.MethodPost, webhooks, `{metadata: {name: gone}, webhooks: [{name: gone.example.com, sideEffects: None, admissionReviewVersions: [v1],
				clientConfig: {url: "https://127.0.0.1:9/"}, rules: [{apiGroups: [coordination.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [leases]}],
				matchConditions: [{name: one, expression: "request.userInfo.username == 'system:node:webhook'"}]}]}`)
		},
		symptom: when("kubelet's lease keeps failing", "[ $(journalctl -u kubelet | grep -c 'failed 5 attempts') -ge 3 ]"),
		first:   []string{"KubeletNotReporting", "admission", "gone.example.com"},
		remedy:  by(func(c *lab.Cluster, _ *lab.Host) { c.Must(http.MethodDelete, webhooks+"/gone", "") }),
	},
	"admission": {
		running: true,
		later: func(c *lab.Cluster, _ *lab.Host) {
			c.Must(http.MethodPost, policies+"ies", `{metadata: {name: freeze}, spec: {
				matchConstraints: {resourceRules: [{apiGroups: ["", coordination.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status, leases]}]},
				validations: [{expression: "request.userInfo.username != 'system:node:admission'", message: this namespace is frozen}]}}`)
			c.Must(http.MethodPost, policies+"ybindings", `{metadata: {name: freeze}, spec: {policyName: freeze, validationActions: [Deny]}}`)
		},
		symptom: onTheNode("the Node is silent", func(n *corev1.Node) bool { return lab.ConditionOf(n, "Ready").Status == corev1.ConditionUnknown }),
		first:   []string{"KubeletNotReporting", "'freeze'", "this namespace is frozen"},
		says:    []string{"remedy: .*admission policy", `keeps repeating:\n.*frozen`},
		never:   []string{"systemctl (kill|restart)"},
		remedy:  by(func(c *lab.Cluster, _ *lab.Host) { c.Must(http.MethodDelete, policies+"ybindings/freeze", "") }),
	},
}

func TestDoctorOnBrokenNodes(t *testing.T) {
	scenarios := diagnoses(brokenNodes)
	maps.Copy(scenarios, map[string]scenario{
		"stopped":    statusShowsAStoppedKubelet,
		"alerts":     eachFaultFiresAnAlert,
		"journal":    holdsWarningsAreEasyToFind,
		"on-request": trialAnswersOnAnIdleNode,
		"no-room":    trialEvictsNothing,
	})
	runScenarios(t, newCluster(t), scenarios)
}

func statusShowsAStoppedKubelet(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHealthy(t, c, w)
	w.Run("systemctl stop kubelet")
	withAgent(func() { contains(t, "status", w.Run("nodegate status"), "FAIL  kubelet", "KubeletNotRunning") })
	c.AwaitCondition(w.Name, "Ready", corev1.ConditionUnknown)
	noBetterAlone(t, true, "the Node is not Ready, and does not say why")
	lab.Eventually(t, "the daemon has seen the Node", func() bool { return strings.Contains(w.Run("nodegate status"), "NodeNotReady") })
	for _, prepare := range []string{"", "systemctl stop nodegate"} {
		contains(t, "status", w.Run(prepare+"\nnodegate status"), "Summary:     released: nothing is held; kubelet:", "KubeletNotRunning", "FAIL  node", "NodeNotReady")
	}
	w.Run("systemctl start nodegate; " + inBackticks.FindStringSubmatch(firstCause(t, w, "KubeletNotRunning"))[1])
	lab.Eventually(t, "status has no failure", func() bool { return !strings.Contains(w.Run("nodegate status"), "FAIL") })
}

func holdsWarningsAreEasyToFind(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const warnings = "journalctl -q -o cat -t nodegate -p warning "
	w.InstallAgent(tinyWindow, "hold: {timeout: 8s}")
	join := c.StartJoin(w, broken(w, lab.Refuse))
	lab.Eventually(t, "kubelet has met the fault", func() bool { return strings.Contains(w.Journal("kubelet"), "connection refused") })
	noBetterAlone(t, w.Run("journalctl -q -p warning -u kubelet | grep refused || true") == "", "the journal has no warning about the fault")
	lab.Eventually(t, "the hold has ended", func() bool { return w.KubeletPID() != "0" })
	contains(t, "the hold's warnings", w.Run(warnings+"-u kubelet NODEGATE_CHECK=endpoint NODEGATE_REASON=ConnectionRefused"), "refused the connection", "remedy:", "still failing")
	contains(t, "the hold's last warning", w.Run(warnings+"-u kubelet"), "released by its deadline")
	equal(t, "the agent's lines under another name", w.Run("journalctl -q -t sh | grep 'nodegate' || true"), "")
	equal(t, "its other lines among the warnings", w.Run(warnings+"| grep INFO || true"), "")
	w.Heal()
	join.Succeeds()
}

func trialAnswersOnAnIdleNode(t *testing.T, c *lab.Cluster, w *lab.Host) {
	const manifests = "ls -A /etc/kubernetes/manifests | grep nodegate || true"
	joinHealthy(t, c, w)
	w.Write(podnet, strings.Replace(lab.BridgeCNI, `"isGateway"`, `"mtu":65536,"isGateway"`, 1))
	noBetterAlone(t, c.Condition(w.Name, "Ready").Status == yes, "a Node on which no pod can start is Ready")
	started := func() int { return strings.Count(w.Journal("containerd"), "RunPodSandbox for") }
	before := started()
	doctorFindsNothing(t, w)
	contains(t, "doctor", w.Run("nodegate doctor"), "Not checked: pods", "doctor --trial")
	equal(t, "the sandboxes that doctor has asked for without the flag", started(), before)

	out := w.Run("nodegate doctor --trial || echo exit $?")
	contains(t, "doctor --trial", out, "FAIL  trial", "TrialFailing", "invalid argument", "exit 1")
	equal(t, "the manifests left", w.Run(manifests), "")
	w.InstallCNI()
	doctorFindsNothing(t, w)
	contains(t, "doctor --trial", w.Run("nodegate doctor --trial"), "No fault found.", "pods", "trial")
	equal(t, "the manifests left", w.Run(manifests), "")
	equal(t, "the phase", w.Status().Phase, "Released")

	w.Run("cp /opt/cni/bin/bridge /root")
	wrapBridge := func(script string) {
		w.Write("/opt/cni/bin/bridge", "#!/bin/sh\n"+script+"\nexec /root/bridge")
		w.Run("chmod +x /opt/cni/bin/bridge")
	}
	wrapBridge(`[ $CNI_COMMAND != DEL ] || { echo '{"code": 100, "msg": "connection is unauthorized"}'; exit 1; }`)
	contains(t, "doctor --trial", w.Run("nodegate doctor --trial || echo exit $?"), "cannot be stopped", "connection is unauthorized", "exit 1")
	firstCause(t, w, "nodegate-trial", "connection is unauthorized")

	wrapBridge("[ $CNI_COMMAND != ADD ] || sleep 20")
	w.Run("systemd-run -q -u dropped nodegate doctor --trial")
	lab.Eventually(t, "the manifest is placed", func() bool { return w.Run(manifests) != "" })
	w.Run("systemctl kill -s HUP dropped; while systemctl -q is-active dropped; do sleep 0.1; done")
	equal(t, "the manifests left after a hang-up", w.Run(manifests), "")
	w.Run("systemd-run -q -u killed nodegate doctor --trial")
	lab.Eventually(t, "the manifest is placed", func() bool { return w.Run(manifests) != "" })
	w.Run("systemctl kill -s KILL killed; touch -d -3min /etc/kubernetes/manifests/nodegate*")
	lab.Eventually(t, "the daemon removes the manifest of a doctor that was killed", func() bool { return w.Run(manifests) == "" })
}

func trialEvictsNothing(t *testing.T, c *lab.Cluster, w *lab.Host) {
	w.Run(withFlags("--max-pods=2"))
	joinHealthy(t, c, w)
	for _, pod := range []string{"no-room-a", "no-room-b"} {
		addPod(c, w, pod, "", "")
		c.AwaitPodRunning(pod)
	}
	worksAlone(t)
	contains(t, "doctor --trial", w.Run("nodegate doctor --trial"), "TrialNotMade", "limit of pods")
	equal(t, "whether kubelet has evicted a pod", strings.Contains(strings.ToLower(w.Journal("kubelet")), "preempt"), false)
}
