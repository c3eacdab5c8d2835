//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

// joinAfter runs a script, and then begins a join.
func joinAfter(script string) step {
	return func(c *lab.Cluster, w *lab.Host) {
		w.Run(script)
		c.StartJoin(w, lab.JoinOptions{})
	}
}

// fieldReports are modelled on public reports, which docs/testing.md credits.
var fieldReports = map[string]diagnosis{
	"pause-image": {
		later:   sh("sed -i 's|lab.invalid/pause:lab|lab.invalid/k8s/pause:3.6|' " + containerdConfig + "; systemctl restart containerd"),
		symptom: logs("kubelet", "Error syncing pod"),
		first:   []string{"SandboxFailing", "lab.invalid/k8s/pause:3.6"},
	},
	"resolv-conf": {
		later:   sh("sed -i /resolvConf/d " + kubeletConfig + "; echo 'resolvConf: /run/systemd/resolve/resolv.conf' >>" + kubeletConfig + restartKubelet),
		symptom: logs("kubelet", "Error syncing pod"),
		first:   []string{"SandboxFailing", "/run/systemd/resolve/resolv.conf: no such file"},
	},
	"no-shim": {
		later:   sh("mv /usr/bin/containerd-shim-runc-v2 /root/"),
		symptom: logs("kubelet", "Error syncing pod"),
		first:   []string{"SandboxFailing", "containerd-shim-runc-v2"},
		remedy:  by(sh("mv /root/containerd-shim-runc-v2 /usr/bin/")),
	},
	"leaked-ips": {
		later: func(_ *lab.Cluster, w *lab.Host) {
			w.Write("/etc/cni/net.d/00-podnet.conflist", strings.Replace(lab.BridgeCNI, "/16", "/29", 1))
			w.Run(dropTheTrialsBridge + `mkdir -p /var/lib/cni/networks/podnet; cd /var/lib/cni/networks/podnet
				for i in 2 3 4 5 6; do printf '%064d\r\neth0' $i >10.244.0.$i; touch -d yesterday 10.244.0.$i; done`)
		},
		symptom: logs("kubelet", "Error syncing pod"),
		first:   []string{"SandboxFailing", "no IP addresses available"},
	},
	"removed-flag": {
		later:   sh(`sed -i 's/ARGS="/&--network-plugin=cni /' ` + flagsFile + restartKubelet),
		symptom: kubeletIsDown,
		first:   []string{"KubeletExiting", "unknown flag: --network-plugin"},
	},
	"role-label": {
		join:    joinAfter(withFlags("--node-labels=rack=a1,node-role.kubernetes.io/worker=")),
		symptom: logs("kubelet", "labels specified with --node-labels"),
		first:   []string{"KubeletExiting", "node-role.kubernetes.io/worker"},
	},
	"cpu-policy": {
		later:   sh(withFlags("--cpu-manager-policy=static --reserved-cpus=0") + restartKubelet),
		symptom: kubeletIsDown,
		first:   []string{"KubeletExiting", "cpu_manager_state"},
	},
	"port-taken": {
		later:   sh("systemctl stop kubelet; systemd-run -q -u other busybox httpd -f -p 10250; sleep 1; systemctl start kubelet"),
		symptom: kubeletIsDown,
		first:   []string{"KubeletExiting", "10250", "address already in use"},
		remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
			if out := follow(c, w, commands[0]); !strings.Contains(out, "busybox") {
				c.T.Fatalf("%s does not name the program: %s", commands[0], out)
			}
			w.Run("systemctl stop other; " + commands[1])
		},
	},
	"not-enabled": {
		later: func(_ *lab.Cluster, w *lab.Host) {
			w.Run("systemctl disable kubelet")
			w.Reboot()
		},
		symptom: kubeletIsDown,
		first:   []string{"KubeletNotRunning", "stopped"},
	},
	"cri-disabled": {
		join:    joinAfter(`sed -i '1a disabled_plugins = ["io.containerd.grpc.v1.cri"]' ` + containerdConfig + "; systemctl restart containerd"),
		symptom: when("kubeadm has written kubelet's files, and there is no CRI", "[ -e "+flagsFile+" ] && systemctl is-active kubelet | grep activating"),
		first:   []string{"RuntimeUnavailable", "CRI plugin disabled"},
	},
	"old-token": {
		join: func(c *lab.Cluster, w *lab.Host) {
			w.Run("systemd-run -q -u join kubeadm join " + c.Endpoint + " --token oldold.0123456789abcdef --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors all")
		},
		symptom: kubeadmHangs,
		first:   []string{"JoinTokenUnknown", "oldold"},
		remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("systemctl stop join; " + follow(c, w, commands[0]) + " --ignore-preflight-errors all")
		},
	},
	"unapproved": {
		join: func(c *lab.Cluster, w *lab.Host) {
			const token = "manual.0123456789abcdef"
			follow(c, w, "kubeadm token create "+token+" --groups system:bootstrappers:manual")
			follow(c, w, "kubectl create clusterrolebinding manual --clusterrole system:node-bootstrapper --group system:bootstrappers:manual")
			c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { w.Run("sed -i 's|token: .*|token: " + token + "|' " + bootstrapConf) }})
		},
		symptom: when("kubelet has no certificate after 12 s", "[ ! -e "+clientCert+" ] && [ $(ps -o etimes= -C kubelet) -ge 12 ]"),
		first:   []string{"KubeletCertificatePending", "has not been approved"},
	},
	"preflight": {
		join: func(c *lab.Cluster, w *lab.Host) {
			w.Run("echo 0 >/proc/sys/net/ipv4/ip_forward; systemd-run -q -u bootstrap kubeadm join " + c.Endpoint + " --token " + lab.Token +
				" --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors SystemVerification")
		},
		symptom: when("kubeadm fails its preflight", "systemctl is-failed bootstrap"),
		first:   []string{"KubeadmFailed", "ip_forward contents are not set to 1"},
		remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
			eachCommand(c, w, commands) // that setting is the host's own network namespace's
			c.Join(w)
		},
	},
	"node-ip": {
		join:    joinAfter(withFlags("--node-ip=192.0.2.77")),
		symptom: onTheNode("the Node has no address", func(n *corev1.Node) bool { return len(n.Status.Addresses) == 0 }),
		first:   []string{"NodeHasNoAddress", "192.0.2.77"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run(withFlags("--node-ip="+w.IP) + "; " + commands[0])
		},
	},
	"no-ccm": {
		join: joinAfter(withFlags("--cloud-provider=external")),
		symptom: onTheNode("the Node stays tainted", func(n *corev1.Node) bool {
			return len(n.Spec.Taints) > 0 && time.Since(n.CreationTimestamp.Time) > 31*time.Second
		}),
		first: []string{"NodeUninitialized", "no cloud controller"},
		remedy: func(c *lab.Cluster, w *lab.Host, commands []string) {
			w.Run(withFlags("") + restartKubelet)
			eachCommand(c, w, commands)
		},
	},
}

// moreFaults are of the same kinds.
var moreFaults = map[string]diagnosis{
	"swap-at-join": {
		join: func(c *lab.Cluster, w *lab.Host) {
			c.StartJoin(w, lab.JoinOptions{AtKubeletStart: func() { w.Run(swapOn + "\n" + refuseSwap) }})
		},
		symptom: logs("kubelet", "running with swap on"),
		first:   []string{"KubeletExiting", "running with swap on"},
	},
	"json-log": {
		later:   sh(swapOn + "\n" + refuseSwap + "; " + withFlags("--logging-format=json") + restartKubelet),
		symptom: logs("kubelet", "running with swap on"),
		first:   []string{"KubeletExiting", "kubelet exits: failed to run Kubelet: running with swap on"},
	},
	"torn-config": {
		later:   sh("echo 'maxPods: [' >>" + kubeletConfig + restartKubelet),
		symptom: kubeletIsDown,
		first:   []string{kubeletConfig + " does not parse", "failed to load"},
	},
	"torn-cert": {
		later:   sh(": >" + clientCert + restartKubelet),
		symptom: kubeletIsDown,
		first:   []string{clientCert + " holds no certificate"},
		remedy:  eachCommand,
	},
	"no-binary": {
		later:   sh("mv /usr/bin/kubelet /root/; systemctl restart kubelet || true"),
		symptom: kubeletIsDown,
		first:   []string{"KubeletExiting", "/usr/bin/kubelet", "No such file"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("mv /root/kubelet /usr/bin/; " + commands[0])
		},
	},
	"own-step": {
		later: func(_ *lab.Cluster, w *lab.Host) {
			w.Write(dropIns+"override.conf", lab.Service("ExecStartPre=/bin/ls /mnt/data"))
			w.Run("systemctl daemon-reload; systemctl restart kubelet || true")
		},
		symptom: kubeletIsDown,
		first:   []string{"KubeletExiting", "a step before its start failed", "/mnt/data"},
		remedy:  func(_ *lab.Cluster, w *lab.Host, commands []string) { w.Run("mkdir /mnt/data; " + commands[0]) },
	},
	"leftover": {
		later:   sh("echo '" + lab.LeftoverCNI + "' >/etc/cni/net.d/0-old.conflist"),
		symptom: logs("kubelet", "Error syncing pod"),
		first:   []string{"CNIPluginMissing", "long-gone"},
	},
	"stale-bridge": {later: sh(dropTheTrialsBridge + staleBridge), symptom: logs("kubelet", "Error syncing pod"), first: []string{"CNIBridgeStale", "10.244.200.1/24"}},
	"wrong-socket": {
		later:   sh(withFlags("--container-runtime-endpoint=unix:///run/dockershim.sock") + restartKubelet),
		symptom: kubeletIsDown,
		first:   []string{"RuntimeUnavailable", "/run/dockershim.sock, which does not exist"},
		remedy:  func(_ *lab.Cluster, w *lab.Host, commands []string) { w.Run(withFlags("") + "; " + commands[0]) },
	},
	"runtime-hung": {
		later:   sh("systemctl kill --kill-who main -s STOP containerd"),
		symptom: when("containerd does not answer", "! timeout 1 ctr version"),
		first:   []string{"RuntimeUnavailable", "does not answer"},
		remedy:  func(c *lab.Cluster, w *lab.Host, commands []string) { follow(c, w, commands[0]) },
	},
	"quoted-flag": {
		later:   sh(`printf "KUBELET_EXTRA_ARGS='--container-runtime-endpoint=unix:///run/containerd/containerd.sock --container-runtime=remote'\nNO_PROXY=a\n" >/etc/default/kubelet` + restartKubelet),
		symptom: kubeletIsDown,
		first:   []string{"KubeletExiting", "unknown flag: --container-runtime"},
	},
	"no-config": {later: sh("rm " + kubeletConfig + restartKubelet), symptom: kubeletIsDown, first: []string{"KubeletExiting", kubeletConfig, "no such file"}},
	"no-drop-in": {
		later:   sh("mv " + lab.VendorDropIn + " /root/; sed -i '/^ExecStart/s/$/ --fail-swap-on=false/' /usr/lib/systemd/system/kubelet.service; systemctl daemon-reload" + restartKubelet),
		symptom: logs("kubelet", "tandalone mode"),
		first:   []string{"KubeletStandalone"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("mv /root/10-kubeadm.conf " + lab.VendorDropIn + "; " + commands[0])
		},
	},
	"read-only": {
		later:   sh("mount -t tmpfs -o ro tmpfs /var/lib/kubelet/pods"), // a file system of its own, so that the remedy reaches no other
		symptom: logs("kubelet", "read-only file system"),
		first:   []string{"DiskUnwritable", "/var/lib/kubelet/pods", "read-only file system"},
	},
	"old-taint": {
		later: func(c *lab.Cluster, w *lab.Host) {
			follow(c, w, "kubectl taint node "+w.Name+" node.cilium.io/agent-not-ready:NoSchedule")
		},
		symptom: onTheNode("the Node stays tainted", func(n *corev1.Node) bool {
			return time.Since(n.CreationTimestamp.Time) > 31*time.Second && len(n.Spec.Taints) > 0
		}),
		first: []string{"NodeUninitialized", "node.cilium.io/agent-not-ready"},
	},
	"old-api": {
		join:    sh(`printf 'apiVersion: kubeadm.k8s.io/v1beta2\nkind: JoinConfiguration\n' >/root/old.yaml; systemd-run -q -u bootstrap kubeadm join --config /root/old.yaml`),
		symptom: when("kubeadm fails", "systemctl is-failed bootstrap"),
		first:   []string{"KubeadmFailed", "old API spec"},
		remedy:  by(func(c *lab.Cluster, w *lab.Host) { c.Join(w) }),
	},
	"masked": {later: sh("systemctl mask --now kubelet"), symptom: kubeletIsDown, first: []string{"KubeletNotRunning", "masked"}},
	"frozen": {
		later:   sh("systemctl kill -s STOP kubelet"),
		symptom: when("kubelet does not answer", "! curl -sm 1 http://127.0.0.1:10248/healthz"),
		first:   []string{"KubeletUnresponsive", "did not answer"},
	},
	"refused": {
		join: func(c *lab.Cluster, w *lab.Host) {
			c.Must(http.MethodPost, policies+"ies", `{metadata: {name: racks}, spec: {
				matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes]}]},
				validations: [{expression: "object.metadata.name != 'refused' || 'rack' in object.metadata.labels", message: a Node needs a rack label}]}}`)
			c.Must(http.MethodPost, policies+"ybindings", `{metadata: {name: racks}, spec: {policyName: racks, validationActions: [Deny]}}`)
			lab.Eventually(c.T, "the rule is in force", func() bool {
				code, _ := c.Call(http.MethodPost, "/api/v1/nodes?dryRun=All", "{metadata: {name: refused, labels: {a: b}}}")
				return code == http.StatusUnprocessableEntity
			})
			c.StartJoin(w, lab.JoinOptions{})
		},
		symptom: logs("kubelet", "needs a rack label"),
		first:   []string{"RegistrationRefused", "a Node needs a rack label"},
		remedy:  by(sh(withFlags("--node-labels=rack=a1") + restartKubelet)),
	},
	"deleted": {
		later: func(c *lab.Cluster, w *lab.Host) {
			time.Sleep(5 * time.Second) // until then, doctor takes the Node for one that is yet to come
			c.DeleteNode(w.Name)
		},
		symptom: logs("kubelet", `\"deleted\" not found`),
		first:   []string{"NodeMissing"},
		remedy:  func(c *lab.Cluster, w *lab.Host, commands []string) { follow(c, w, commands[0]) },
	},
	"disk-full": {
		later:   sh(`sed -i 's/nodefs.available: 0%/nodefs.available: 99.9%/' ` + kubeletConfig + restartKubelet),
		symptom: onTheNode("the Node has DiskPressure", func(n *corev1.Node) bool { return lab.ConditionOf(n, "DiskPressure").Status == yes }),
		first:   []string{"NodeUnderPressure", "DiskPressure"},
		remedy: by(func(c *lab.Cluster, w *lab.Host) {
			w.Run(`sed -i 's/99.9%/0%/' ` + kubeletConfig + restartKubelet)
			c.AwaitCondition(w.Name, "DiskPressure", no)
			w.LoadImages("pause") // kubelet has deleted it to make room, and may have evicted the pod
			c.DeletePod(w.Name)
			c.CreatePod(w.Name)
		}),
	},
	"old-route": {
		later: func(c *lab.Cluster, w *lab.Host) {
			c.Must(http.MethodPatch, "/api/v1/nodes/"+w.Name+"/status", `{status: {conditions: [{type: NetworkUnavailable, status: "True", reason: CalicoIsDown}]}}`)
		},
		symptom: onTheNode("the Node is tainted", func(n *corev1.Node) bool { return strings.Contains(fmt.Sprint(n.Spec.Taints), "network-unavailable") }),
		first:   []string{"NodeNotReady", "CalicoIsDown"},
	},
	"runtime-toml": {
		later:   sh("echo '[plugins' >>" + containerdConfig + "; systemctl restart containerd || true"),
		symptom: logs("containerd", "TOML"),
		first:   []string{"RuntimeUnavailable", "containerd exits", "TOML"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("sed -i '$d' " + containerdConfig + "; " + commands[0])
		},
	},
	"snapshotter": {
		later:   sh(`printf '[plugins."io.containerd.grpc.v1.cri".containerd]\nsnapshotter = "zfs"\n' >>` + containerdConfig + "; systemctl restart containerd"),
		symptom: logs("containerd", "failed to find snapshotter"),
		first:   []string{"RuntimeUnavailable", "without its CRI plugin", "zfs"},
		remedy: func(_ *lab.Cluster, w *lab.Host, commands []string) {
			w.Run("sed -i '$d' " + containerdConfig + "; " + commands[0])
		},
	},
	"runtime-off": {
		later: func(_ *lab.Cluster, w *lab.Host) {
			w.Run("systemctl disable containerd")
			w.Reboot()
		},
		symptom: kubeletIsDown,
		first:   []string{"RuntimeUnavailable", "containerd is stopped"},
	},
	"cni-crashes": {
		join: func(c *lab.Cluster, w *lab.Host) {
			w.Run("rm /etc/cni/net.d/*")
			c.CNIDaemonSet(w.Name, "[ -e /host/run/cidr ] || { echo 'pod cidr not assigned'; exit 1; }\n"+lab.InstallBridge)
			c.Join(w)
		},
		symptom: logs("kubelet", "CrashLoopBackOff"),
		first:   []string{"PodFailing", "keeps exiting: pod cidr not assigned"},
		remedy:  by(sh("touch /run/cidr")),
	},
	"mtu-later": {
		later: func(_ *lab.Cluster, w *lab.Host) {
			w.SlowLink(lab.Link{MTU: 1420})
			w.Run("systemctl restart kubelet")
		},
		symptom: logs("kubelet", "TLS handshake timeout"),
		first:   []string{"TCP connects and TLS stalls", "1420 bytes"},
	},
	"own-proxy": {
		join: func(c *lab.Cluster, w *lab.Host) {
			w.Run("systemd-run -q -u join -E HTTPS_PROXY=http://me:hunter2@" + lab.Gateway + ":3128 kubeadm join " + c.Endpoint + " --token " + lab.Token +
				" --discovery-token-unsafe-skip-ca-verification --ignore-preflight-errors all")
		},
		symptom: kubeadmHangs,
		first:   []string{"ProxyFailure", "the proxy " + lab.Gateway + ":3128", "the running kubeadm"},
		remedy: by(func(c *lab.Cluster, w *lab.Host) {
			w.Run("systemctl stop join")
			c.Join(w)
		}),
	},
}

func TestDoctorOnFieldReports(t *testing.T) { runScenarios(t, newCluster(t), diagnoses(fieldReports)) }

func TestDoctorOnMoreFaults(t *testing.T) { runScenarios(t, newCluster(t), diagnoses(moreFaults)) }

// TestDoctorOnAControlPlane has faults whose first sign is that the endpoint refuses connections.
func TestDoctorOnAControlPlane(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	c := newCluster(t)
	w := c.First
	w.InstallAgent()
	w.InstallCNI()
	w.Run("sed -i 's/^    - kube-apiserver$/&\\n    - --insecure-port=0/' " + manifest)
	lab.Eventually(t, "the apiserver keeps exiting", func() bool { return strings.Contains(w.Journal("kubelet"), "CrashLoopBackOff") })
	noBetterAlone(t, true, "the apiserver keeps exiting")
	lab.Eventually(t, "it is the apiserver", func() bool {
		return strings.Contains(w.Journal("kubelet"), `for \"kube-apiserver\" with CrashLoopBackOff`)
	})
	firstCause(t, w, "PodFailing", "kube-apiserver", "unknown flag: --insecure-port")
	w.Run("sed -i /insecure-port/d " + manifest)
	w.AwaitAPIServer()
	doctorFindsNothing(t, w)

	for _, file := range []string{"/etc/kubernetes/manifests/kube-scheduler.yaml", manifest} {
		w.Run("echo '  bad: [' >>" + file)
		lab.Eventually(t, "kubelet refuses "+file, func() bool { return strings.Contains(w.Journal("kubelet"), file+": couldn't parse") })
		contains(t, "the remedy", firstCause(t, w, file), "Correct that file")
		w.Run("sed -i '$d' " + file)
		doctorFindsNothing(t, w)
	}

	w.Run("ctr -n k8s.io images tag " + lab.PodImage + " lab.invalid/spare/pause:1; ctr -n k8s.io images rm " + lab.PodImage)
	w.Reboot()
	w.TakeVIP()
	lab.Eventually(t, "no static pod starts", func() bool { return strings.Contains(w.Run("journalctl -b -u kubelet"), `CreatePodSandboxError`) })
	w.Run(inBackticks.FindStringSubmatch(firstCause(t, w, "SandboxFailing", "kube-system/kube-", lab.PodImage))[1])
	w.AwaitAPIServer()
	doctorFindsNothing(t, w)
}

func TestDoctorOnStackedEtcd(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/etcd.yaml"
	l := newLab(t)
	w := l.Init(l.Boot("cp1"), lab.Options{Stacked: true}).First
	w.InstallAgent()
	w.InstallCNI()
	w.Run("sed -i 's/^    - etcd$/&\\n    - --enable-v3/' " + manifest)
	lab.Eventually(t, "etcd exits", func() bool { return w.OK("grep -r 'not defined' /var/log/pods/kube-system_etcd* && ! pgrep -x etcd") })
	noBetterAlone(t, true, "etcd exits")
	firstCause(t, w, "PodFailing", "etcd-cp1", "flag provided but not defined: -enable-v3")
	w.Run("sed -i /enable-v3/d " + manifest + restartKubelet)
	w.AwaitAPIServer()
	doctorFindsNothing(t, w)
}

// healthyAfter checks that doctor's very first answer about a node that runs a pod is that all is well, and what it admits to.
func healthyAfter(before, after step, says string) scenario {
	return func(t *testing.T, c *lab.Cluster, w *lab.Host) {
		w.InstallAgent(tinyWindow)
		w.InstallCNI()
		before(c, w)
		c.Join(w)
		c.CreatePod(w.Name)
		c.AwaitPodRunning(w.Name)
		after(c, w)
		worksAlone(t)
		contains(t, "doctor", w.Run("nodegate doctor"), says)
	}
}

func TestDoctorOnUnusualHosts(t *testing.T) {
	const fine = "No fault found."
	nothing := sh("")
	runScenarios(t, newCluster(t), map[string]scenario{
		"no-journal": healthyAfter(func(_ *lab.Cluster, w *lab.Host) {
			lab.Layout{Files: map[string]string{dropIns + "log.conf": lab.Service("StandardOutput=append:/var/log/kubelet.log", "StandardError=inherit")}}.Apply(w)
		}, nothing, "Not checked: kubelet's log"),
		"json":       healthyAfter(sh(withFlags("--logging-format=json -v=4")), nothing, fine),
		"no-healthz": healthyAfter(nothing, sh(withFlags("--healthz-port=0")+restartKubelet), fine),
		"own-root":   healthyAfter(sh("mkdir /var/lib/containerd/kubelet; "+withFlags("--root-dir=/var/lib/containerd/kubelet")), nothing, fine),
		"keeps-swap": healthyAfter(sh(swapOn), nothing, fine),
		"small-mtu": healthyAfter(func(_ *lab.Cluster, w *lab.Host) {
			w.SlowLink(lab.Link{MTU: 1280})
			w.Run("ip link set eth0 mtu 1280")
		}, nothing, fine),
		"satellite": healthyAfter(nothing, func(_ *lab.Cluster, w *lab.Host) { w.SlowLink(lab.Link{RoundTrip: 1600 * time.Millisecond}) }, fine),
		"cordoned":  healthyAfter(nothing, func(c *lab.Cluster, w *lab.Host) { follow(c, w, "kubectl cordon "+w.Name) }, "kubectl uncordon cordoned"),
		"recovered": healthyAfter(nothing, func(c *lab.Cluster, w *lab.Host) {
			w.Write(dropIns+"quick.conf", lab.Service("RestartSec=1"))
			w.Run(swapOn + "\n" + refuseSwap + "; systemctl daemon-reload" + restartKubelet)
			lab.Eventually(c.T, "kubelet has exited often", func() bool { return w.OK("[ $(systemctl show -P NRestarts kubelet) -ge 3 ]") })
			w.Run("swapoff -a")
			lab.Eventually(c.T, "kubelet runs", func() bool { return w.OK("curl -fs http://127.0.0.1:10248/healthz") })
		}, "It last exited with"),
		"bad-pods": healthyAfter(nothing, func(c *lab.Cluster, w *lab.Host) {
			c.Must(http.MethodPost, "/apis/node.k8s.io/v1/runtimeclasses", "{metadata: {name: kata}, handler: kata}")
			for name, class := range map[string]string{"crashes": "priority: 0", "wants-kata": "runtimeClassName: kata", "no-user": "securityContext: {runAsGroup: 1000}", "own-users": "hostUsers: false"} {
				c.Must(http.MethodPost, "/api/v1/namespaces/default/pods", fmt.Sprintf(
					"{metadata: {name: %s}, spec: {nodeName: %s, %s, containers: [{name: main, image: %q, command: [/bin/busybox, 'false']}]}}",
					name, w.Name, class, lab.PodImage))
			}
			lab.Eventually(c.T, "they fail", func() bool {
				return strings.Contains(w.Journal("kubelet"), "CrashLoopBackOff") && strings.Contains(w.Journal("kubelet"), "CreatePodSandboxError")
			})
		}, "warn  pods"),
		"own-faults": podsOwnFaultsAreNotTheNodes,
		"no-daemon":  healthyAfter(nothing, func(_ *lab.Cluster, w *lab.Host) { stopDaemon(w) }, "AgentDown"),
		"idle": func(t *testing.T, _ *lab.Cluster, w *lab.Host) {
			w.Run("systemctl stop kubelet containerd; dpkg --purge kubelet containerd; systemctl daemon-reload")
			w.InstallAgent()
			worksAlone(t)
			contains(t, "doctor", w.Run("nodegate doctor"), "has not joined", "Not checked: endpoint", "Not checked: runtime", "Not checked: cni")
		},
	})
}

func podsOwnFaultsAreNotTheNodes(t *testing.T, c *lab.Cluster, w *lab.Host) {
	joinHealthy(t, c, w)
	addPod(c, w, "no-command", "", "command: [/bin/absent],")
	addPod(c, w, "no-secret", "volumes: [{name: v, secret: {secretName: absent}}],", "volumeMounts: [{name: v, mountPath: /v}],")
	addPod(c, w, "no-key", "", "envFrom: [{configMapRef: {name: absent}}],")
	addPod(c, w, "no-image", "initContainers: [{name: init, image: lab.invalid/absent, imagePullPolicy: Never}],", "")
	addPod(c, w, "too-big", "", "resources: {requests: {cpu: 999}},")
	addPod(c, w, "bad-hook", "", "lifecycle: {postStart: {exec: {command: [/bin/busybox, sh, -c, 'echo hunter2; exit 1']}}},")
	addPod(c, w, "finished", "restartPolicy: Never,", "command: [/bin/busybox, 'true'],")
	addPod(c, w, "no-users-group", "securityContext: {runAsGroup: 1000},", "")
	addPod(c, w, "millibytes", "", "resources: {limits: {memory: 512m}},")
	addPod(c, w, "no-token", "automountServiceAccountToken: false,", "resources: {limits: {memory: 512m}},")
	addPod(c, w, "no-dir", "", "workingDir: /bin/busybox/x,")
	worksAlone(t)
	lab.Throughout(t, 80*time.Second, "CNI counts as ready", func() bool { return c.Condition(w.Name, "NodegateCNIReady").Status == yes })
	capture(c, w)
	out := w.Run(`nodegate doctor; nodegate doctor -o json | tr -d '\\'`)
	contains(t, "doctor", out, "No fault of the node was found", "/bin/absent", `secret "absent" not found`, `configmap "absent" not found`, "lab.invalid/absent", "OutOfcpu", "bad-hook")
	equal(t, "whether doctor lists a finished pod or a hook's output", strings.Contains(out, "finished") || strings.Contains(out, "hunter2"), false)
}
