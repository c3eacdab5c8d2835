package lab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/template"
)

// Token is every lab cluster's bootstrap token.
const Token = "abcdef.0123456789abcdef"

// Options say what kind of cluster Init makes. The zero value has one unstacked etcd member.
type Options struct {
	Stacked     bool
	EtcdMembers int
	// EtcdGRPCOnly moves etcd's HTTP to another port.
	EtcdGRPCOnly bool
	// NoLocalMode turns ControlPlaneKubeletLocalMode off. Otherwise it is on from 1.31, as Cluster API has it.
	// From 1.35 it cannot be turned off.
	NoLocalMode bool
	// Endpoint is a host and port in place of the VIP's.
	Endpoint string
	// OwnVIP leaves the VIP to the caller; otherwise the first control plane takes it.
	OwnVIP bool
	// IAM lets kubelets in with the tokens of EKS.
	IAM bool
}

// Cluster is a kubeadm cluster in a lab.
type Cluster struct {
	*Lab
	First    *Host
	Etcd     *Etcd // nil if stacked
	Endpoint string

	api     *apiClient
	history *nodeHistory
}

// NewCluster starts a lab with one control plane.
func NewCluster(t T) *Cluster {
	t.Helper()
	l := Start(t)
	return l.Init(l.Boot("cp1"), Options{})
}

// For returns the cluster as a subtest sees it: what it boots ends with that subtest.
func (c *Cluster) For(t T) *Cluster {
	view, l := *c, *c.Lab
	l.T, view.Lab = t, &l
	return &view
}

// Init runs kubeadm init on h.
func (l *Lab) Init(h *Host, o Options) *Cluster {
	t := l.T
	t.Helper()
	c := &Cluster{Lab: l, First: h, Endpoint: cmp.Or(o.Endpoint, VIP+":6443")}
	args := []string{"audit-policy-file", "/var/log/audit/policy.yaml", "audit-log-path", "/var/log/audit/audit.log", "audit-log-maxsize", "2000"}
	if o.IAM {
		h.Write("/var/log/audit/iam.conf", l.serveIAM())
		args = append(args, "authentication-token-webhook-config-file", "/var/log/audit/iam.conf", "authentication-token-webhook-cache-ttl", "0s")
	}
	params := map[string]string{
		"API": l.kubeadmAPI(), "Skip": l.skippedPhase(), "Token": Token, "IP": h.IP, "Version": l.Version, "Endpoint": c.Endpoint,
		"EtcdTag": etcdVersion + "-0", "SANs": fmt.Sprintf("%s, %q, %s", VIP, VIP6, VIPName),
		"APIServerArgs": l.extraArgs(args...),
	}
	switch {
	case l.Minor() >= 35:
		params["Kubelet"] = "failCgroupV1: false"
	case l.Minor() >= 31:
		params["Gates"] = "ControlPlaneKubeletLocalMode: " + strconv.FormatBool(!o.NoLocalMode)
	}
	if !o.Stacked {
		c.Etcd = l.startEtcd(max(1, o.EtcdMembers), o.EtcdGRPCOnly)
		params["EtcdURLs"] = `"` + strings.Join(c.Etcd.URLs(), `", "`) + `"`
	}
	var config strings.Builder
	must(t, value(template.ParseFS(files, "files/kubeadm-init.yaml"))(t).Execute(&config, params))
	h.Write("/root/kubeadm.yaml", config.String())

	c.prepareControlPlane(h)
	if !o.OwnVIP && o.Endpoint == "" {
		h.TakeVIP()
	}
	h.Run("kubeadm init --config /root/kubeadm.yaml")
	shared := "pki/ca.* pki/front-proxy-ca.* pki/sa.*"
	if o.Stacked {
		shared += " pki/etcd/ca.*"
	}
	h.Run("cd /etc/kubernetes; tar -cf /shared/pki-" + h.Name + ".tar " + shared)

	c.api = newAPIClient(l, value(os.ReadFile(h.Path("/etc/kubernetes/admin.conf")))(t))
	c.history = watchNodes(t, c.api)
	// Until the controller manager has made this, no pod is admitted and no node can join.
	Eventually(t, "the controllers run", func() bool { return c.Get("/api/v1/namespaces/default/serviceaccounts/default", nil) })
	return c
}

func (c *Cluster) prepareControlPlane(h *Host) {
	h.LoadImages(controlPlane...)
	h.Write("/var/log/audit/policy.yaml", string(value(files.ReadFile("files/audit-policy.yaml"))(c.T)))
	if c.Etcd == nil {
		h.LoadImages("etcd")
		return
	}
	h.Run(`mkdir -p /etc/kubernetes/pki/etcd; cd /etc/kubernetes/pki
		cp /shared/etcd.crt etcd/ca.crt; cp /shared/etcd.crt apiserver-etcd-client.crt; cp /shared/etcd.key apiserver-etcd-client.key`)
}

func (l *Lab) kubeadmAPI() string {
	if l.Minor() >= 31 {
		return "v1beta4"
	}
	return "v1beta3"
}

// skippedPhase is preflight where that needs crictl, which the hosts do not have.
func (l *Lab) skippedPhase() string {
	if l.Minor() < 31 {
		return "preflight"
	}
	return ""
}

// extraArgs renders names and values in the form that this kubeadm wants.
func (l *Lab) extraArgs(pairs ...string) string {
	asMap, asList := map[string]string{}, []map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		asMap[pairs[i]] = pairs[i+1]
		asList = append(asList, map[string]string{"name": pairs[i], "value": pairs[i+1]})
	}
	if l.kubeadmAPI() == "v1beta3" {
		return string(value(json.Marshal(asMap))(l.T))
	}
	return string(value(json.Marshal(asList))(l.T))
}
