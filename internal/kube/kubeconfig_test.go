package kube

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"nodegate/internal/hostfs"
	"nodegate/test/certs"
	"nodegate/test/fixture"
)

const kubeconfigPath = "/etc/kubernetes/kubelet.conf"

func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`
current-context: used
contexts: [{name: used, context: {cluster: used, user: used}}, {name: other, context: {cluster: other, user: other}}]
clusters: [{name: used, cluster: {%s}}, {name: other, cluster: {server: "https://other"}}]
users: [{name: used, user: {%s}}, {name: other, user: {token: other}}]
`, cluster, user)
}

func TestLoad(t *testing.T) {
	pair, err := certs.SelfSigned(time.Now())
	if err != nil {
		t.Fatal(err)
	}
	const server, url = "server: https://vip:6443/", "https://vip:6443"
	cert, key := string(pair.Cert), string(pair.Key)
	for name, c := range map[string]struct {
		content, fault string
		env            map[string]string
		want           Endpoint
	}{
		"files under the root": {
			content: kubeconfig(server+", certificate-authority: pki/crt",
				"client-certificate: /etc/kubernetes/pki/crt, client-key: pki/key"),
			want: Endpoint{URL: url, CA: cert, Cert: cert, Key: key},
		},
		"no scheme": {content: kubeconfig("server: vip:6443", "token: t"), want: Endpoint{URL: url, Token: "t"}},
		"a token file before a token or plugin": {
			content: kubeconfig(server, "token: t, tokenFile: token, exec: {command: x}"),
			want:    Endpoint{URL: url, Token: "from-file"},
		},
		"kubelet's proxy": {
			content: kubeconfig(server, ""), env: map[string]string{"https_proxy": "http://proxy:3128"},
			want: Endpoint{URL: url, Proxy: "http://proxy:3128"},
		},
		"a missing key keeps the server": {
			content: kubeconfig(server, "client-certificate: pki/crt, client-key: gone"),
			want:    Endpoint{URL: url}, fault: "no such file",
		},
		"a huge CA":             {content: kubeconfig(server+", certificate-authority: huge", ""), fault: "1 MiB"},
		"a password in the URL": {content: kubeconfig("server: https://u:SECRET@vip", ""), fault: "no usable server"},
		"an empty file":         {fault: "no usable server"},
		"a secret in bad YAML":  {content: "users: *SECRET", fault: "does not parse"},
	} {
		root := fixture.Tree(t, map[string]string{
			kubeconfigPath: c.content, "/etc/kubernetes/pki/crt": cert, "/etc/kubernetes/pki/key": key,
			"/etc/kubernetes/token": "from-file\n", "/etc/kubernetes/huge": strings.Repeat("x", hostfs.MaxFile+1),
		})
		got, err := Load(root, kubeconfigPath, c.env)
		text := fmt.Sprint(err)
		if got != c.want || (err == nil) != (c.fault == "") || !strings.Contains(text, c.fault) || strings.Contains(text, "SECRET") {
			t.Errorf("%s: %#v, %v", name, got, err)
		}
	}
}

func TestSecretInAFileFieldIsNotQuoted(t *testing.T) {
	root := fixture.Tree(t, map[string]string{"/conf": "current-context: c\ncontexts: [{name: c, context: {cluster: k, user: u}}]\n" +
		"clusters: [{name: k, cluster: {server: 'https://vip'}}]\nusers: [{name: u, user: {tokenFile: SECRET}}]\n"})
	if _, err := Load(root, "/conf", nil); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Error(err)
	}
}
