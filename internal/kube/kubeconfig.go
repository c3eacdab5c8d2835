package kube

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"nodegate/internal/hostfs"
)

// Load reads a kubeconfig's current context, and the files that it names. env is kubelet's environment.
// When only the credential is at fault, the rest is returned too.
//
// clientcmd only parses the file. Its ClientConfig would open the named files itself, outside root and with no bound.
func Load(root hostfs.Root, path string, env map[string]string) (Endpoint, error) {
	content, err := root.Read(path)
	if err != nil {
		return Endpoint{}, err
	}
	config, err := clientcmd.Load(content)
	if err != nil {
		return Endpoint{}, fmt.Errorf("%s does not parse", path) // the parser's error may quote a secret
	}
	current := cmp.Or(config.Contexts[config.CurrentContext], &api.Context{})
	cluster := cmp.Or(config.Clusters[current.Cluster], &api.Cluster{})
	user := cmp.Or(config.AuthInfos[current.AuthInfo], &api.AuthInfo{})
	if !strings.Contains(cluster.Server, "://") {
		cluster.Server = "https://" + cluster.Server
	}
	if u, err := url.Parse(cluster.Server); err != nil || u.Hostname() == "" || u.User != nil {
		return Endpoint{}, fmt.Errorf("%s names no usable server in its current context", path)
	}

	inlineOrFile := func(inline, name string) string {
		if inline != "" || name == "" || err != nil {
			return inline
		}
		content, err = root.Read(beside(path, name))
		if err != nil && !filepath.IsAbs(name) { // the name may be a key or a token that was put in the wrong field
			err = fmt.Errorf("a certificate, key or token file that it names by a relative path cannot be read: %w", cmp.Or(errors.Unwrap(err), err))
		}
		return string(content)
	}
	e := Endpoint{
		URL: strings.TrimSuffix(cluster.Server, "/"), ServerName: cluster.TLSServerName, Insecure: cluster.InsecureSkipTLSVerify,
		CA: inlineOrFile(string(cluster.CertificateAuthorityData), cluster.CertificateAuthority),
	}
	if err != nil {
		return Endpoint{}, fmt.Errorf("%s: %w", path, err)
	}
	e.Proxy = cmp.Or(cluster.ProxyURL, ProxyFor(e.URL, env))
	withCredential := e
	withCredential.Namespace = current.Namespace
	withCredential.Cert = inlineOrFile(string(user.ClientCertificateData), user.ClientCertificate)
	withCredential.Key = inlineOrFile(string(user.ClientKeyData), user.ClientKey)
	if user.TokenFile != "" && root.Exists(beside(path, user.TokenFile)) {
		user.Token = "" // as in client-go, the file comes first
	}
	withCredential.Token = strings.TrimSpace(inlineOrFile(user.Token, user.TokenFile))
	if user.Username != "" {
		withCredential.BasicAuth = base64.StdEncoding.EncodeToString([]byte(user.Username + ":" + user.Password))
	}
	if err == nil && user.Exec != nil && !withCredential.HasCredential() { // as in client-go, any other credential comes first
		withCredential.Plugin, err = describePlugin(user.Exec, e, filepath.Dir(path), env)
	}
	if err == nil {
		_, err = withCredential.Transport(nil)
	}
	if err != nil {
		return e, fmt.Errorf("%s: %w", path, err)
	}
	return withCredential, nil
}

// beside resolves a file name that a kubeconfig holds.
func beside(kubeconfig, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(kubeconfig), name)
}

// ProxyFor is the proxy that a Go program with that environment uses for a server, if any.
func ProxyFor(server string, env map[string]string) string {
	lookup := func(name string) string { return cmp.Or(env[name], env[strings.ToLower(name)]) }
	settings := httpproxy.Config{HTTPProxy: lookup("HTTP_PROXY"), HTTPSProxy: lookup("HTTPS_PROXY"), NoProxy: lookup("NO_PROXY")}
	if target, err := url.Parse(server); err == nil {
		if proxy, _ := settings.ProxyFunc()(target); proxy != nil {
			return proxy.String()
		}
	}
	return ""
}
