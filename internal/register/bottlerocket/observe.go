package bottlerocket

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/register"
)

// Host paths.
const (
	certificateFile = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	kubeconfigFile  = "/etc/kubernetes/kubelet/kubeconfig"
	kubeletConfig   = "/etc/kubernetes/kubelet/config"
	kubeletUnit     = "/etc/systemd/system/kubelet.service.d/exec-start.conf"
	defaultRuntime  = "/run/containerd/containerd.sock"
	proxyEnvFile    = "/etc/network/proxy.env"
	leftWarmPool    = "/var/lib/bottlerocket/warm-pool-wait.ran"
)

var errDeadSocket = errors.New("the settings API has restarted, and a plain host container cannot reach its new socket; " +
	"Bottlerocket starts this container again in 45 s, and any hold then goes on")

// Platform implements register.Reader and register.Starter.
type Platform struct {
	Container
	// Env is the container's environment.
	Env map[string]string

	// settings are the latest that could be read, so that a restart of the API ends neither a window nor a watch.
	settings *settings
	// plugin is the latest credential plugin that could be read, since kubelet's files are rewritten in place.
	plugin       string
	metadata     metadata
	applied      time.Time
	controlPlane bool
}

// Observe implements register.Reader.
func (p *Platform) Observe(ctx context.Context, c config.Config) register.Host {
	h := register.Host{Platform: check.Bottlerocket}
	h.Situation, h.VolatileMachineID = gate.Joined, true // /etc is a tmpfs
	if p.Mode == BootstrapContainer && p.settings == nil && p.joinedWhateverTheSettings() {
		return h // a reboot waits for nothing, not even the settings API
	}
	s, err := p.readSettings(ctx)
	if err == nil {
		p.settings = &s
	} else if p.Host == "" && p.socketIsDead() {
		h.Lost = errDeadSocket
	}
	if !p.hasJoined() {
		h.Situation, h.Join, h.OwnsKubeletStart = gate.WorkerJoin, onlyJoin+p.instance(), true
	}
	h.CanPatchNode, h.CanRetryStart = p.Host != "" && p.Mode == HostContainer, p.Mode == HostContainer
	p.observeRuntime(&h)
	if p.settings != nil {
		p.observeSettings(ctx, &h, *p.settings, c)
	}
	if err != nil {
		h.Kubelet = check.Fail(check.SettingsUnavailable, "%v", err)
	}
	if errors.Is(err, errLockedDown) {
		h.Kubelet = h.Kubelet.Advise("If this host is locked down, take that out of the user data, or use the bootstrap container ahead of it, and replace the machine. " +
			"A host container needs the settings API. Otherwise the journal of Bottlerocket's apiserver says what fails.")
	}
	return h
}

func (p *Platform) observeSettings(ctx context.Context, h *register.Host, s settings, c config.Config) {
	k := &s.Kubernetes
	hostname, _ := os.Hostname()
	h.NodeName = strings.ToLower(cmp.Or(k.HostnameOverride, s.Network.Hostname, hostname))
	h.GivenID, h.RunningID, h.ExternalCloud = k.ProviderID, k.ProviderID, k.CloudProvider == "external"
	h.Kubelet = check.Pass(check.Kubelet, "its settings for Node %s are readable", h.NodeName)
	if s.usesIAM() {
		h.Platform, h.Own = check.EKS, p.metadata.ownID(ctx, c.ProviderID, h.GivenID)
	}
	if call, held := parseCall(p.heldArgs()); held {
		h.Platform, k.APIServer, k.Certificate, k.Token = check.EKSAnywhere, call.apiServer, call.certificate, call.token
	} else if p.Mode != BootstrapContainer {
		p.observeStandalone(h, s, c)
	}
	p.observeControlPlane(h, s)
	p.observeEndpoint(h, s, c.APIServer)
}

func (p *Platform) observeRuntime(h *register.Host) {
	if p.Mode == BootstrapContainer {
		return // containerd starts only when this container has exited
	}
	if p.Host == "" {
		h.NoRuntime = check.Warn(check.RuntimeNotVisible,
			"a plain host container cannot see the runtime, CNI or kubelet's files, so only the endpoint and the providerID are checked")
	} else {
		h.Runtime, h.Watch = p.runtimeSocket(), []string{certificateFile, kubeletUnit, kubeconfigFile, leftWarmPool, apiSocket}
		h.StaticPods, h.PluginRegistry, h.PodsDir = "/etc/kubernetes/static-pods", "/var/lib/kubelet/plugins_registry", "/var/lib/kubelet/pods"
	}
}

func (p *Platform) runtimeSocket() string {
	if p.settings == nil || p.settings.Kubernetes.RuntimeEndpoint == "" {
		return defaultRuntime
	}
	return strings.TrimPrefix(p.settings.Kubernetes.RuntimeEndpoint, "unix://")
}

// Describe implements register.Reader. Bottlerocket itself keeps the cgroup drivers alike.
func (p *Platform) Describe() register.Details {
	d := register.Details{HealthURL: "http://127.0.0.1:10248/healthz", RootDir: "/var/lib/kubelet", ControlPlane: p.controlPlane}
	if p.Host != "" {
		d.RuntimeSocket = p.runtimeSocket()
	}
	return d
}
