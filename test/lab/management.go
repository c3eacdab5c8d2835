package lab

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"nodegate/test/certs"
)

// Management is a cluster that manages itself, with the real managers of Cluster API and BYOH and their webhooks.
// They run as plain processes on the switch.
type Management struct {
	*Cluster
	// Server is the control plane's own address, which a fault at the VIP spares.
	Server string

	caPEM string
	ca    tls.Certificate
}

// BYOH's webhook lets only its manager and a ByoHost's own host write it. Its port is fixed.
const (
	byohManagerUser = "system:serviceaccount:byoh-system:byoh-controller-manager"
	byohWebhookPort = 9443
)

type manager struct {
	name, module, config string
	port                 int
}

var managers = []manager{
	{"capi-manager", capiModule, "config", 9444},
	{"capi-kubeadm-manager", capiModule, "bootstrap/kubeadm/config", 9445},
	{"byoh-manager", byohModule, "config", byohWebhookPort},
}

// AddClusterAPIKinds installs the CRDs, and the roles of BYOH's hosts. It starts no manager.
func (c *Cluster) AddClusterAPIKinds() *Management {
	c.T.Helper()
	m := &Management{Cluster: c, Server: "https://" + c.First.IP + ":6443"}
	m.caPEM, m.ca = c.CA()
	for _, manager := range managers {
		m.Kubectl("create -f " + m.share(manager, "crd/bases"))
	}
	m.Kubectl("label crd --all cluster.x-k8s.io/v1beta1=v1beta1")
	m.Kubectl("wait crd --all --for condition=Established")
	rbac := m.share(managers[2], "rbac")
	for _, file := range []string{"byohost_editor_role", "byohost_editor_clusterrolebinding", "secret_reader_clusterrole", "secret_reader_clusterrolebinding"} {
		m.Kubectl("create -f " + rbac + "/" + file + ".yaml")
	}
	return m
}

// Manage starts the managers, and makes the cluster known to them as "lab". They reach it as a workload cluster at workloadURL.
func (c *Cluster) Manage(workloadURL string) *Management {
	c.T.Helper()
	m := c.AddClusterAPIKinds()
	for _, manager := range managers {
		m.start(manager)
	}
	for _, manager := range managers {
		m.addWebhooks(manager)
	}
	m.adoptControlPlane(workloadURL)
	return m
}

// For is as Cluster.For.
func (m *Management) For(t T) *Management {
	view := *m
	view.Cluster = m.Cluster.For(t)
	return &view
}

// Kubectl runs kubectl as the administrator, and must succeed.
func (m *Management) Kubectl(args string) string {
	m.T.Helper()
	return run(m.T, m.kubectl(args))
}

func (m *Management) kubectl(args string) *exec.Cmd {
	return m.First.Command("kubectl --kubeconfig /etc/kubernetes/admin.conf " + args)
}

// Apply creates or changes the objects in a YAML stream.
func (m *Management) Apply(objects string, flags ...string) {
	m.T.Helper()
	cmd := m.kubectl("apply -f - " + strings.Join(flags, " "))
	cmd.Stdin = strings.NewReader(objects)
	run(m.T, cmd)
}

// share copies a directory of a manager's own manifests to where the hosts see it, and returns that path.
func (m *Management) share(manager manager, dir string) string {
	name := filepath.Join(manager.name, dir)
	must(m.T, os.CopyFS(m.Shared(name), os.DirFS(filepath.Join(m.moduleDir("cluster-api", manager.module), manager.config, dir))))
	return "/shared/" + name
}

// moduleDir is where the version of a module is that is pinned under tools/.
func (m *Management) moduleDir(tool, module string) string {
	list := exec.Command("go", "mod", "download", "-json", module)
	list.Dir = filepath.Join(RepoDir(m.T), "tools", tool)
	return regexp.MustCompile(`"Dir": "(.+)"`).FindStringSubmatch(run(m.T, list))[1]
}

// ServeOnlyV1Beta2 replaces the kinds that the guide and `fleet` use with those of a current Cluster API, and turns their v1beta1 off.
func (m *Management) ServeOnlyV1Beta2() {
	m.T.Helper()
	source := m.moduleDir("cluster-api-v1beta2", capiModule)
	for _, file := range []string{
		"core/config/crd/bases/cluster.x-k8s.io_machines.yaml", "core/config/crd/bases/cluster.x-k8s.io_machinehealthchecks.yaml",
		"bootstrap/kubeadm/config/crd/bases/bootstrap.cluster.x-k8s.io_kubeadmconfigtemplates.yaml",
	} {
		crd := string(value(os.ReadFile(filepath.Join(source, file)))(m.T))
		m.First.Write("/root/crd.yaml", strings.ReplaceAll(crd, "served: true\n    storage: false", "served: false\n    storage: false"))
		m.Kubectl("delete -f /root/crd.yaml")
		m.Kubectl("create -f /root/crd.yaml")
		m.Kubectl("wait -f /root/crd.yaml --for condition=Established")
	}
}

// Kubeconfig is for a user of that name and group.
func (m *Management) Kubeconfig(server, user, group string) string {
	pair := value(certs.Issue(m.ca, pkix.Name{CommonName: user, Organization: []string{group}}))(m.T)
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: lab, namespace: default}}]
clusters: [{name: lab, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: lab, user: {client-certificate-data: %s, client-key-data: %s}}]
`, server, encode([]byte(m.caPEM)), encode(pair.Cert), encode(pair.Key))
}

func (m *Management) start(manager manager) {
	dir := m.Shared(manager.name)
	serving := filepath.Join(dir, "k8s-webhook-server/serving-certs")
	pair := value(certs.Issue(m.ca, pkix.Name{CommonName: manager.name}, net.ParseIP(Gateway)))(m.T)
	must(m.T, os.MkdirAll(serving, 0o755))
	for name, content := range map[string][]byte{
		serving + "/tls.crt": pair.Cert, serving + "/tls.key": pair.Key,
		dir + "/kubeconfig": []byte(m.Kubeconfig(m.Server, byohManagerUser, "system:masters")),
	} {
		must(m.T, os.WriteFile(name, content, 0o600))
	}
	flags := []string{"--metrics-addr=0", "--health-probe-bind-address=0"}
	if manager.module == capiModule {
		flags = []string{"--metrics-bind-addr=0", "--health-addr=0", fmt.Sprint("--webhook-port=", manager.port), "--webhook-cert-dir=" + serving}
	}
	cmd := m.Switch.Command(append([]string{m.Shared(strings.TrimPrefix(m.Tool(manager.name), "/shared/"))}, flags...)...)
	cmd.Env = []string{"TMPDIR=" + dir, "HOME=" + dir, "KUBECONFIG=" + dir + "/kubeconfig"}
	Spawn(m.T, cmd, dir+"/log")
	m.T.Cleanup(func() {
		if log := m.Log(manager.name); m.T.Failed() {
			m.T.Logf("--- %s ---\n%s", manager.name, log[max(0, len(log)-2000):])
		}
	})
}

// Log is what a manager has logged.
func (m *Management) Log(manager string) string {
	return string(value(os.ReadFile(m.Shared(manager + "/log")))(m.T))
}

var webhookService = regexp.MustCompile(`service:\n +name: .+\n +namespace: .+\n +path: (.+)`)

// addWebhooks applies a manager's own webhook configurations, with its address in place of their Service.
func (m *Management) addWebhooks(manager manager) {
	m.share(manager, "webhook")
	address := fmt.Sprint(Gateway, ":", manager.port)
	Eventually(m.T, manager.name+" serves its webhooks", func() bool {
		code, _ := m.HTTP("http://" + address) // a TLS port answers this with an error
		return code != 0
	})
	manifests := string(value(os.ReadFile(m.Shared(manager.name + "/webhook/manifests.yaml")))(m.T))
	manifests = webhookService.ReplaceAllString(manifests,
		fmt.Sprintf(`{url: "https://%s$1", caBundle: %s}`, address, base64.StdEncoding.EncodeToString([]byte(m.caPEM))))
	m.Apply(strings.ReplaceAll(manifests, "-webhook-configuration", "-"+manager.name))
}

// adoptControlPlane gives the running control plane a Machine. Until one has a Node, Cluster API hands out no join data.
func (m *Management) adoptControlPlane(workloadURL string) {
	m.First.Write("/root/workload.conf", m.Kubeconfig(workloadURL, "cluster-api", "system:masters"))
	m.Kubectl("create secret generic lab-kubeconfig --from-file value=/root/workload.conf")
	keys := map[string]string{"ca": "ca.crt", "proxy": "front-proxy-ca.crt", "sa": "sa.pub"}
	if m.Etcd == nil {
		keys["etcd"] = "etcd/ca.crt"
	}
	for name, file := range keys {
		m.Kubectl(fmt.Sprintf("create secret generic lab-%s --from-file tls.crt=/etc/kubernetes/pki/%s --from-file tls.key=/etc/kubernetes/pki/%s.key",
			name, file, strings.TrimSuffix(file, filepath.Ext(file))))
	}
	m.Kubectl("label secret --all cluster.x-k8s.io/cluster-name=lab")
	host, port, _ := net.SplitHostPort(m.Endpoint)
	m.Apply(fmt.Sprintf(`{apiVersion: %s, kind: ByoHost, metadata: {name: %s, labels: {host: %[2]s}}}`, infrastructureAPI, m.First.Name), asHost(m.First.Name))
	m.Apply(strings.NewReplacer("$HOST", host, "$PORT", port, "$NAME", m.First.Name, "$VERSION", m.Version).
		Replace(string(value(files.ReadFile("files/cluster-api.yaml"))(m.T))))
	m.AwaitRunning(m.First.Name)
}
