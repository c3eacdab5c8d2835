package settingsapi

import (
	"encoding/base64"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"
)

// Render writes kubelet's files under root, at Bottlerocket's paths and in place.
// Each follows the template of its name in packages/kubernetes-1.34 of bottlerocket-core-kit.
func Render(root string, s Settings) error {
	ca, err := base64.StdEncoding.DecodeString(s.Text("kubernetes.cluster-certificate"))
	if err != nil {
		return err
	}
	files := map[string]string{
		"etc/systemd/system/kubelet.service.d/exec-start.conf": "[Service]\nExecStart=\nExecStart=" + s.kubeletCommand() + "\n",
		"etc/kubernetes/kubelet/config":                        s.kubeletConfig(),
		"etc/kubernetes/kubelet/env":                           "NODE_IP=" + s.Text("kubernetes.node-ip") + "\nNODE_LABELS=\nNODE_TAINTS=\n",
		"etc/kubernetes/kubelet/kubeconfig":                    s.kubeconfig(s.credential()),
		"etc/kubernetes/kubelet/bootstrap-kubeconfig":          s.kubeconfig("token: " + s.Text("kubernetes.bootstrap-token")),
		"etc/kubernetes/pki/ca.crt":                            string(ca),
		"etc/network/proxy.env":                                "NO_PROXY=localhost,127.0.0.1\n",
	}
	for _, pod := range s.Names("kubernetes.static-pods") {
		manifest, err := base64.StdEncoding.DecodeString(s.Text("kubernetes.static-pods." + pod + ".manifest"))
		if err == nil && s.Text("kubernetes.static-pods."+pod+".enabled") == "true" {
			files["etc/kubernetes/static-pods/"+pod] = string(manifest)
		}
	}
	for path, content := range files {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (s Settings) standalone() bool { return s.Text("kubernetes.standalone-mode") == "true" }

func (s Settings) usesIAM() bool { return s.Text("kubernetes.authentication-mode") == "aws" }

// kubeletCommand is that of aws-k8s and vmware-k8s, without the flags for the host's cgroups and sandbox image.
func (s Settings) kubeletCommand() string {
	command := []string{"/usr/bin/kubelet", `--cloud-provider ""`}
	if !s.standalone() {
		command[1] = "--cloud-provider external --kubeconfig /etc/kubernetes/kubelet/kubeconfig"
	}
	if !s.standalone() && !s.usesIAM() {
		command = append(command, "--bootstrap-kubeconfig /etc/kubernetes/kubelet/bootstrap-kubeconfig")
	}
	if name := s.Text("kubernetes.hostname-override"); name != "" {
		command = append(command, "--hostname-override "+name)
	}
	return strings.Join(append(command, "--config /etc/kubernetes/kubelet/config",
		"--container-runtime-endpoint=unix:///run/containerd/containerd.sock --containerd=/run/containerd/containerd.sock",
		"--root-dir /var/lib/kubelet --cert-dir /var/lib/kubelet/pki",
		`--node-ip ${NODE_IP} --node-labels "${NODE_LABELS}" --register-with-taints "${NODE_TAINTS}"`), " \\\n    ")
}

func (s Settings) kubeletConfig() string {
	config := `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/static-pods/
clusterDomain: cluster.local
cgroupDriver: cgroupfs
failSwapOn: false
evictionHard: {nodefs.available: "0%", imagefs.available: "0%", nodefs.inodesFree: "0%"}
imageGCHighThresholdPercent: 100
oomScoreAdj: 0
`
	if s.standalone() {
		config += "address: 127.0.0.1\nauthentication: {webhook: {enabled: false}}\nauthorization: {mode: AlwaysAllow}\n"
	}
	if address := s.Text("kubernetes.cluster-dns-ip"); address != "" {
		config += "clusterDNS: [" + address + "]\n"
	}
	if id := s.Text("kubernetes.provider-id"); id != "" {
		config += "providerID: " + html.EscapeString(id) + "\n"
	}
	return config
}

func (s Settings) credential() string {
	if s.usesIAM() {
		return fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: /usr/bin/aws-iam-authenticator, args: [token, -i, %q]}",
			s.Text("kubernetes.cluster-name"))
	}
	const pair = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	return "client-certificate: " + pair + ", client-key: " + pair
}

func (s Settings) kubeconfig(user string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Config, current-context: kubelet,
  clusters: [{name: kubernetes, cluster: {server: %q, certificate-authority: /etc/kubernetes/pki/ca.crt}}],
  contexts: [{name: kubelet, context: {cluster: kubernetes, user: kubelet}}],
  users: [{name: kubelet, user: {%s}}]}
`, s.Text("kubernetes.api-server"), user)
}
