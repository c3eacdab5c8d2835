package e2e

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"nodegate/test/lab"
)

func instanceOf(w *lab.Host) string { return fmt.Sprintf("i-0%.8x", sha256.Sum256([]byte(w.Name))) }

func awsID(w *lab.Host) string { return "aws:///us-west-2a/" + instanceOf(w) }

// onEKS is an instance as EKS and pluto leave it (sources/api/pluto/src/main.rs in bottlerocket-core-kit). Its metadata service is the lab's.
func onEKS(t *testing.T, c *lab.Cluster, w *lab.Host, userData, moreConfig string, changes lab.FirstBoot) *lab.Bottlerocket {
	t.Helper()
	metadata := c.ServeMetadata("us-west-2a", instanceOf(w))
	boot := lab.FirstBoot{
		UserData: withConfig(t, userData, "provider: aws\n", "provider: aws\n  metadataURL: "+metadata+"\n"+moreConfig),
		Settings: map[string]string{
			"kubernetes.authentication-mode": "aws", "kubernetes.cluster-name": "lab", "kubernetes.hostname-override": w.Name, "kubernetes.provider-id": awsID(w),
		},
		Files: map[string]string{lab.RoleFile: w.Name},
	}
	maps.Copy(boot.Settings, changes.Settings)
	maps.Copy(boot.Files, changes.Files)
	return c.AsBottlerocket(w, boot)
}

// throughKarpenter drops the key that pkg/providers/amifamily/bootstrap/bottlerocketsettings.go in karpenter-provider-aws does not know.
func throughKarpenter(userData string) string {
	return strings.ReplaceAll(userData, "\nstandalone-mode = true", "")
}

func karpenterNodeLives(t *testing.T, c *lab.Cluster, w *lab.Host, example string) {
	var nodeClass struct{ Spec struct{ UserData string } }
	if err := yaml.Unmarshal([]byte(example), &nodeClass); err != nil {
		t.Fatal(err)
	}
	eksNodeLives(t, c, w, throughKarpenter(nodeClass.Spec.UserData))
}

// eksNodeLives follows an instance through its first boot, the expiry of its token, and a reboot.
func eksNodeLives(t *testing.T, c *lab.Cluster, w *lab.Host, userData string) {
	b := onEKS(t, c, w, userData, "", lab.FirstBoot{})
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	w.Break(lab.Reset)
	b.Start()
	w.Flap(time.Second, 2500*time.Millisecond, lab.Reset, lab.Refuse, lab.Reset)
	c.StaysUnregistered(w.Name, 8*time.Second)

	equal(t, "the Node's first ID", c.FirstEvent(w.Name).Object.Spec.ProviderID, awsID(w))
	c.InitializeNode(w.Name)
	c.PodStaysUnbound(w.Name)
	c.AwaitSchedulingHold(w.Name)
	equal(t, "the latch", c.Latched(w.Name) && w.Has(lab.LatchPath), true)

	token := w.Run(`AWS_SDK_LOAD_CONFIG=true NO_PROXY=- aws-iam-authenticator token | grep -o 'k8s-aws[^"]*'`)
	answers := func(code string) func() bool {
		return func() bool {
			got, _ := w.Try("curl -ks -o /dev/null -w '%{http_code}' -H 'Authorization: Bearer " + token + "' https://" + c.Endpoint + "/api")
			return got == code
		}
	}
	lab.Eventually(t, "each token up to now has expired", answers("401"))
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
	c.AwaitCondition(w.Name, "NodegateCNIReady", yes)
	c.AwaitCondition(w.Name, "NodegateProviderIDValid", yes)
	if strings.Contains(b.Console(), "k8s-aws-v1") {
		t.Fatal("a token is on the console")
	}

	w.Break(lab.Drop)
	w.Reboot()
	contains(t, "kubelet's flags after a reboot with the cluster out of reach", w.KubeletArgs(), "--kubeconfig")
	w.AwaitPhase("Released")
	w.Heal()
	c.AwaitCondition(w.Name, "NodegateCNIReady", no) // its config was on a tmpfs
	equal(t, "a latch after the reboot", w.Has(lab.LatchPath), false)
	equal(t, "the agent's commits", b.Calls("POST /tx/commit_and_apply nodegate"), 1)
	equal(t, "writes of the ID", b.Calls("PATCH /settings nodegate-provider-id"), 0)
}

// karpenterNodeGetsNoLastingTaint has no Karpenter. Under a taint that the NodePool does not list, that would launch another node.
func karpenterNodeGetsNoLastingTaint(t *testing.T, c *lab.Cluster, w *lab.Host, example string) {
	var pool struct {
		Spec struct {
			Template struct {
				Spec struct{ StartupTaints []corev1.Taint }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(example), &pool); err != nil {
		t.Fatal(err)
	}
	const labels = "/etc/systemd/system/kubelet.service.d/karpenter.conf"
	b := onEKS(t, c, w, readExample(t, "managed-node-group.toml"), tinyWindow+"\n", lab.FirstBoot{
		Files: map[string]string{labels: lab.Service("EnvironmentFile=/etc/karpenter.env"), "/etc/karpenter.env": "NODE_LABELS=karpenter.sh/nodepool=default\n"},
	})
	w.LeaveCNIConfig()
	c.CreatePod(w.Name)
	b.Start()
	equal(t, "the Node's pool", c.FirstEvent(w.Name).Object.Labels["karpenter.sh/nodepool"], "default")
	c.InitializeNode(w.Name)
	lab.Prevents(t, 8*time.Second, "a pod is bound to a node whose CNI does not work", func() bool { return c.Pod(w.Name).Spec.NodeName != "" })
	c.AwaitCondition(w.Name, "NodegateCNIReady", no)
	neverUnavailable(t, c, w.Name)

	w.Run("printf '\\nhold: {karpenterStartupTaints: true}\\n' >>/local/host-containers/nodegate/user-data")
	lab.Eventually(t, "the Node has the taint that the NodePool lists", func() bool {
		return slices.ContainsFunc(c.Node(w.Name).Spec.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&pool.Spec.Template.Spec.StartupTaints[0]) })
	})
	w.InstallCNI()
	c.AwaitPodRunning(w.Name)
}
