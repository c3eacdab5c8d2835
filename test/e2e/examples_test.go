package e2e

import (
	"encoding/base64"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"nodegate/test/lab"
)

// examples has the scenario that runs each file in bottlerocket/.
var examples = map[string]struct {
	file string
	run  func(t *testing.T, c *lab.Cluster, w *lab.Host, example string)
}{
	"br-worker":        {"worker.toml", workerExampleJoins},
	"br-control-plane": {"control-plane.toml", controlPlaneExampleWaitsForEtcd},
	"br-example-boot":  {"bootstrap.toml", bootstrapExampleServesItsStatus},
	"eks-node-group":   {"managed-node-group.toml", eksNodeLives},
	"eks-karpenter":    {"ec2nodeclass.yaml", karpenterNodeLives},
	"eks-node-pool":    {"nodepool.yaml", karpenterNodeGetsNoLastingTaint},
	"eksa-upgrade":     {"eks-anywhere.yaml", controlPlaneJoinsAnUpgrade},
}

func TestEachExampleHasAScenario(t *testing.T) {
	const examplesDir = "../../bottlerocket/"
	var run []string
	for example := range maps.Values(examples) {
		run = append(run, examplesDir+example.file)
	}
	files, _ := filepath.Glob(examplesDir + "*.*")
	if slices.Sort(run); !slices.Equal(run, files) {
		t.Fatalf("the scenarios run %v, and the examples are %v", run, files)
	}
}

func readExample(t *testing.T, file string) string {
	t.Helper()
	return strings.ReplaceAll(shipped(t, "bottlerocket/"+file), "REPLACE with its IP", "10.96.0.10")
}

// withConfig replaces a part of the agent's config in user data.
func withConfig(t *testing.T, userData, old, replacement string) string {
	t.Helper()
	encoded := regexp.MustCompile(`user-data = "(.*)"`).FindStringSubmatch(userData)[1]
	config, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !strings.Contains(string(config), old) {
		t.Fatalf("the config lacks %q: %v\n%s", old, err, config)
	}
	return strings.Replace(userData, encoded, base64.StdEncoding.EncodeToString([]byte(strings.Replace(string(config), old, replacement, 1))), 1)
}

const (
	vmwareSerial = "VMware-42 1a 2b 3c 4d 5e 6f 70-81 92 a3 b4 c5 d6 e7 f8"
	vsphereID    = "vsphere://421a2b3c-4d5e-6f70-8192-a3b4c5d6e7f8"
)

func registeredOnVSphere(t *testing.T, c *lab.Cluster, w *lab.Host) {
	t.Helper()
	if id := c.FirstEvent(w.Name).Object.Spec.ProviderID; id != vsphereID {
		lab.Symptom(t, "the Node's first providerID is %q, want %s", id, vsphereID)
	}
	contains(t, "kubelet's config", w.Run("cat /etc/kubernetes/kubelet/config"), "clusterDNS: [10.96.0.10]")
}

func workerExampleJoins(t *testing.T, c *lab.Cluster, w *lab.Host, example string) {
	b := c.AsBottlerocket(w, lab.FirstBoot{UserData: example, Files: map[string]string{lab.SerialFile: vmwareSerial}})
	b.Start()
	awaitServed(t, w, "Settling")
	b.CrashAPI()
	registeredOnVSphere(t, c, w)
	passedItsChecks(t, w)
	equal(t, "starts of the container", strings.Count(b.Console(), "nodegate started"), 1)
}

// asControlPlane has the settings for the file "manifest".
func asControlPlane(files map[string]string) map[string]string {
	const pod = "kubernetes.static-pods.kube-apiserver."
	return map[string]string{pod + "enabled": "true", pod + "manifest": base64.StdEncoding.EncodeToString([]byte(files["manifest"]))}
}

func controlPlaneExampleWaitsForEtcd(t *testing.T, c *lab.Cluster, w *lab.Host, example string) {
	files := c.ControlPlaneFiles("manifest", "/var/lib/pki")
	settings := asControlPlane(files)
	delete(files, "manifest")
	files[lab.SerialFile] = vmwareSerial
	b := c.AsBottlerocket(w, lab.FirstBoot{UserData: example, Settings: settings, Files: files})
	w.Run("nft 'table inet etcd { chain out { type filter hook output priority 0; tcp dport 2379 reject with tcp reset; }; }'")
	b.Start()
	awaitServed(t, w, "EtcdUnreachable")
	c.StaysUnregistered(w.Name, 18*time.Second)
	w.Run("nft delete table inet etcd")
	registeredOnVSphere(t, c, w)
}

func bootstrapExampleServesItsStatus(t *testing.T, c *lab.Cluster, w *lab.Host, example string) {
	b := c.AsBottlerocket(w, lab.FirstBoot{UserData: withConfig(t, example, "192.0.2.10", lab.VIP)})
	w.Break(lab.Refuse)
	b.Start()
	awaitServed(t, w, "ConnectionRefused")
	w.Heal()
	c.StaysUnregistered(w.Name, 12*time.Second)
	c.FirstEvent(w.Name)
	contains(t, "the console", b.Console(), "ConnectionRefused", "released: nothing is held")
}
