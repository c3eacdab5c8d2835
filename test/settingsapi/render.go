package settingsapi

import (
	"encoding/base64"
	"fmt"
	"html"
	"os"
	"path/filepath"
)

// Render writes kubelet's files under root, at Bottlerocket's paths and in place.
func Render(root string, s Settings) error {
	standalone := s.Text("kubernetes.standalone-mode") == "true"
	command := "/usr/bin/kubelet --config /etc/kubernetes/kubelet/config --cert-dir /var/lib/kubelet/pki"
	config := `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/static-pods/
rotateCertificates: true
cgroupDriver: cgroupfs
failSwapOn: false
evictionHard: {nodefs.available: "0%", imagefs.available: "0%", nodefs.inodesFree: "0%"}
imageGCHighThresholdPercent: 100
oomScoreAdj: 0
`
	if standalone {
		config += "address: 127.0.0.1\nauthentication: {webhook: {enabled: false}}\nauthorization: {mode: AlwaysAllow}\n"
	} else {
		command += " --kubeconfig /etc/kubernetes/kubelet/kubeconfig --bootstrap-kubeconfig /etc/kubernetes/kubelet/bootstrap-kubeconfig"
	}
	if id := s.Text("kubernetes.provider-id"); id != "" {
		config += "providerID: " + html.EscapeString(id) + "\n"
	}
	kubeconfig := func(user string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: kubelet,
  clusters: [{name: kubernetes, cluster: {server: %q, certificate-authority: /etc/kubernetes/pki/ca.crt}}],
  contexts: [{name: kubelet, context: {cluster: kubernetes, user: kubelet}}],
  users: [{name: kubelet, user: {%s}}]}
`, s.Text("kubernetes.api-server"), user)
	}
	const pair = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	ca, err := base64.StdEncoding.DecodeString(s.Text("kubernetes.cluster-certificate"))
	if err != nil {
		return err
	}
	for path, content := range map[string]string{
		"etc/systemd/system/kubelet.service.d/exec-start.conf": "[Service]\nExecStart=\nExecStart=" + command + "\n",
		"etc/kubernetes/kubelet/config":                        config,
		"etc/kubernetes/kubelet/kubeconfig":                    "---\n" + kubeconfig("client-certificate: "+pair+", client-key: "+pair),
		"etc/kubernetes/kubelet/bootstrap-kubeconfig":          "---\n" + kubeconfig("token: "+s.Text("kubernetes.bootstrap-token")),
		"etc/kubernetes/pki/ca.crt":                            string(ca),
	} {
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
