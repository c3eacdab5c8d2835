package bottlerocket

import (
	"encoding/base64"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/register"
)

func (p *Platform) observeEndpoint(h *register.Host, s settings, preJoin config.APIServer) {
	k := s.Kubernetes
	ca, err := base64.StdEncoding.DecodeString(k.Certificate)
	switch {
	case k.APIServer != "" && (err != nil || !strings.Contains(string(ca), "CERTIFICATE")):
		h.Kubelet = check.Fail(check.KubeconfigUnreadable, "settings.kubernetes.cluster-certificate holds no PEM certificate")
	case k.APIServer != "":
		server := strings.TrimSuffix(k.APIServer, "/")
		if !strings.Contains(server, "://") {
			server = "https://" + server
		}
		// No proxy: Bottlerocket puts this host into kubelet's NO_PROXY.
		h.Cluster = kube.Endpoint{URL: server, CA: string(ca)}
		p.addCredential(h, s)
	case preJoin.Endpoint != "":
		h.Cluster = register.PreJoinEndpoint(preJoin, p.proxyEnv())
	case p.Mode == BootstrapContainer:
		h.NoEndpoint = check.Warn(check.EndpointUnknown, "neither the settings nor the user data name an endpoint, so none is waited for")
	default:
		h.NoEndpoint = check.Fail(check.EndpointUnknown, "settings.kubernetes.api-server is not set")
	}
}

// addCredential gives the endpoint the credential that kubelet uses now, where the container can get at it.
func (p *Platform) addCredential(h *register.Host, s settings) {
	switch {
	case s.usesIAM() && p.Host == "":
		return
	case s.usesIAM():
		h.Cluster.Plugin, h.Cluster.PluginRoot = p.authenticator(), string(p.Host)
	case (h.Situation != gate.Joined && !p.hasValidCertificate()) || (p.Host != "" && !p.hasCertificate()):
		h.Cluster.Token = s.Kubernetes.Token
		return
	case p.Host != "":
		pair, _ := p.Host.Read(certificateFile)
		h.Cluster.Cert, h.Cluster.Key = string(pair), string(pair)
		h.Kubelet = check.NewSet(h.Kubelet, register.CheckExpiry(h.Cluster, certificateFile))[0]
	}
	if h.CanPatchNode && h.Situation == gate.Joined && h.Cluster.HasCredential() {
		h.API = h.Cluster
	}
}

// hasValidCertificate can be true ahead of a release, on a node with a new OS volume. kubelet then needs no token.
func (p *Platform) hasValidCertificate() bool {
	pair, _ := p.Host.Read(certificateFile)
	leaf := kube.Endpoint{Cert: string(pair)}.Leaf()
	return p.Host != "" && leaf != nil && time.Now().Before(leaf.NotAfter)
}

// authenticator is the exec plugin of kubelet's kubeconfig, with the environment of kubelet's unit.
func (p *Platform) authenticator() string {
	env := p.proxyEnv()
	env["PATH"], env["HOME"], env["AWS_SDK_LOAD_CONFIG"] = "/usr/sbin:/usr/bin", "/root", "true"
	if fips, _ := p.Own.Line("/proc/sys/crypto/fips_enabled"); fips == "1" {
		env["GODEBUG"] = "fips140=on" // a FIPS variant sets this for each of its services
	}
	if kubelets, _ := kube.Load(p.Host, kubeconfigFile, env); kubelets.Plugin != "" {
		p.plugin = kubelets.Plugin
	}
	return p.plugin
}

// proxyEnv prefers the host's file, which older units of bootstrap containers do not load.
func (p *Platform) proxyEnv() map[string]string {
	if p.Host == "" {
		return p.Env
	}
	content, _ := p.Host.Read(proxyEnvFile)
	var lines []string
	for line := range strings.Lines(string(content)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return hostfs.Env(lines)
}
