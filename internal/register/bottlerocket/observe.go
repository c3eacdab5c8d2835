package bottlerocket

import (
	"cmp"
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/register"
)

// Host paths.
const (
	certificateFile = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	kubeletConfig   = "/etc/kubernetes/kubelet/config"
	kubeletUnit     = "/etc/systemd/system/kubelet.service.d/exec-start.conf"
	runtimeSocket   = "/run/containerd/containerd.sock"
	proxyEnvFile    = "/etc/network/proxy.env"
)

// Markers in the container's storage. They are empty files, so there is no format to version.
const (
	// sawStandalone says that kubelet was the agent's to release.
	sawStandalone = "saw-standalone"
	// joined says that it has been. From then on standalone-mode is the operator's alone.
	joined = "joined"
)

// onlyJoin serves as the join's name: Bottlerocket has no reset.
const onlyJoin = "first-boot"

// Platform implements register.Platform.
type Platform struct {
	Container
	// Env is the container's environment.
	Env map[string]string
	// ReadOnly leaves no marker.
	ReadOnly bool

	applied      time.Time
	controlPlane bool
}

// Observe implements register.Platform.
func (p *Platform) Observe(ctx context.Context, c config.Config) register.Host {
	h := register.Host{Platform: check.Bottlerocket, Situation: gate.WorkerJoin, Join: onlyJoin, OwnsKubeletStart: true}
	hasJoined := p.hasMarker(joined) || (p.Host != "" && p.Host.Exists(certificateFile))
	if hasJoined {
		h = register.Host{Platform: check.Bottlerocket, Situation: gate.Joined}
		if p.Mode == BootstrapContainer {
			return h // a reboot waits for nothing, not even the settings API
		}
	}
	h.VolatileMachineID = true // /etc is a tmpfs
	s, err := api{p.Socket}.read(ctx)
	if err != nil {
		h.Kubelet = check.Fail(check.SettingsUnavailable, "%v", err)
		h.CanPatchNode = p.Host != "" // it may well be, and an armed hold must not be given up for a hiccup
		p.observeRuntime(&h)
		return h
	}
	k := s.Kubernetes
	hostname, _ := os.Hostname()
	h.NodeName = strings.ToLower(cmp.Or(k.HostnameOverride, s.Network.Hostname, hostname))
	h.GivenID, h.ExternalCloud = k.ProviderID, k.CloudProvider == "external"
	h.Kubelet = check.Pass(check.Kubelet, "its settings for Node %s are readable", h.NodeName)
	if p.controlPlane = k.StaticPods["kube-apiserver"].Enabled; p.controlPlane && !hasJoined {
		h.Situation, h.MayOwnVIP = gate.ControlPlaneJoin, p.Mode == HostContainer
	}
	if p.Mode == HostContainer {
		p.observeStandalone(&h, s)
	}
	p.observeRuntime(&h)
	p.observeEndpoint(&h, s, c.APIServer)
	return h
}

// Describe implements register.Platform. Bottlerocket itself keeps the cgroup drivers alike.
func (p *Platform) Describe() register.Details {
	d := register.Details{HealthURL: "http://127.0.0.1:10248/healthz", RootDir: "/var/lib/kubelet", ControlPlane: p.controlPlane}
	if p.Host != "" {
		d.RuntimeSocket = runtimeSocket
	}
	return d
}

// observeStandalone decides whether kubelet is still the agent's to release.
func (p *Platform) observeStandalone(h *register.Host, s settings) {
	standalone, ours := s.Kubernetes.standalone(), p.hasMarker(sawStandalone)
	switch {
	case h.Situation == gate.Joined && standalone:
		h.Kubelet = check.Fail(check.StandaloneAfterJoin, "this host has joined, but standalone-mode is true, so kubelet does not talk to the cluster")
		return
	case h.Situation == gate.Joined:
	case s.ownedElsewhere():
		h.Situation, h.OwnsKubeletStart = gate.Incomplete, false
		h.Kubelet = check.Warn(check.StandaloneOwnedElsewhere, "the kubeadm-bootstrap container owns standalone-mode, so nothing is held")
		return
	case standalone:
		p.writeMarker(sawStandalone)
		return
	case ours && p.Host != "" && p.runsStandalone():
		return // the commit stands, but applying it has failed so far
	default:
		h.Situation, h.Join, h.OwnsKubeletStart = gate.Joined, "", false
	}
	p.writeMarker(joined)
	if !ours {
		h.Kubelet = check.Warn(check.NotStandalone, "kubelet was not standalone when the agent started, so nothing could be held")
	}
}

func (p *Platform) observeRuntime(h *register.Host) {
	switch {
	case p.Mode == BootstrapContainer: // containerd starts only when this container has exited
	case p.Host == "":
		h.NoRuntime = check.Warn(check.RuntimeNotVisible,
			"a plain host container cannot see the runtime, CNI or kubelet's files, so only the endpoint and the providerID are checked")
	default:
		h.Runtime, h.Watch = runtimeSocket, []string{certificateFile, kubeletUnit}
	}
}

func (p *Platform) observeEndpoint(h *register.Host, s settings, preJoin config.APIServer) {
	k, env := s.Kubernetes, p.proxyEnv()
	ca, err := base64.StdEncoding.DecodeString(k.Certificate)
	switch {
	case k.APIServer != "" && (err != nil || !strings.Contains(string(ca), "CERTIFICATE")):
		h.Kubelet = check.Fail(check.KubeconfigUnreadable, "settings.kubernetes.cluster-certificate holds no PEM certificate")
		return
	case k.APIServer != "":
		server := strings.TrimSuffix(k.APIServer, "/")
		if !strings.Contains(server, "://") {
			server = "https://" + server
		}
		// No proxy: Bottlerocket puts this host into kubelet's NO_PROXY.
		h.Cluster = kube.Endpoint{URL: server, CA: string(ca)}
	case preJoin.Endpoint != "":
		h.Cluster = register.PreJoinEndpoint(preJoin, env)
		return
	case p.Mode == BootstrapContainer:
		h.NoEndpoint = check.Warn(check.EndpointUnknown, "neither the settings nor the user data name an endpoint, so none is waited for")
		return
	default:
		h.NoEndpoint = check.Fail(check.EndpointUnknown, "settings.kubernetes.api-server is not set")
		return
	}

	if k.Authentication == "aws" {
		return // only the host's aws-iam-authenticator can make that credential, so probes are anonymous
	}
	h.CanPatchNode = p.Host != "" && p.Mode == HostContainer
	if h.Situation != gate.Joined {
		h.Cluster.Token = k.Token
	} else if h.CanPatchNode {
		if pair, err := p.Host.Read(certificateFile); err == nil {
			h.Cluster.Cert, h.Cluster.Key = string(pair), string(pair)
			h.API = h.Cluster
			h.Kubelet = check.NewSet(h.Kubelet, register.CheckExpiry(h.API, certificateFile))[0]
		}
	}
}

// proxyEnv prefers the host's file, which a bootstrap container's unit does not load.
func (p *Platform) proxyEnv() map[string]string {
	if p.Host == "" {
		return p.Env
	}
	env := map[string]string{}
	content, _ := p.Host.Read(proxyEnvFile)
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		env[name] = value
	}
	return env
}

func (p *Platform) hasMarker(name string) bool { return hostfs.Root(p.Storage).Exists(name) }

// writeMarker does its best. Without a marker, the settings and kubelet's certificate still tell most of the story.
func (p *Platform) writeMarker(name string) {
	if !p.ReadOnly && !p.hasMarker(name) {
		_ = os.WriteFile(filepath.Join(p.Storage, name), nil, 0o644)
	}
}
