// Package kubeadm is the platform of BYOH hosts, and of any other host where kubeadm starts kubelet under systemd.
package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/register"
)

// Where the agent keeps its files on such a host.
const (
	StateDir = "/var/lib/nodegate"
	RunDir   = "/run/nodegate"
)

const (
	defaultKubeconfig = "/etc/kubernetes/kubelet.conf"
	defaultBootstrap  = "/etc/kubernetes/bootstrap-kubelet.conf"
	defaultRootDir    = "/var/lib/kubelet"
	// joinedMarker tells kubelet's drop-in of a join that it cannot see, because kubelet has directories of its own.
	// It counts only while it is newer than the kubeconfig. It holds that file's time, so that it is written again after each change.
	joinedMarker    = StateDir + "/joined"
	adminKubeconfig = "/etc/kubernetes/admin.conf"
	kubeadmConfig   = "/var/lib/kubelet/config.yaml"
	flagsFile       = "/var/lib/kubelet/kubeadm-flags.env"
	// These two are written before kubelet's kubeconfig: the first on any control plane, the second only with stacked etcd.
	apiserverCertificate = "/etc/kubernetes/pki/apiserver.crt"
	etcdPeerCertificate  = "/etc/kubernetes/pki/etcd/peer.crt"
)

// Platform reads a host from outside kubelet's unit, and restarts kubelet. Inside the unit there is PreStart.
type Platform struct {
	Root     hostfs.Root
	Systemd  Systemd
	Hostname func() (string, error)

	// kubelet is the latest reading, which Start and Abort act on.
	kubelet kubelet
	// unit is systemd's latest answer.
	unit Unit
}

// Observe implements register.Reader. While kubelet runs, its real command line counts, and not its unit's.
func (p *Platform) Observe(ctx context.Context, c config.Config) register.Host {
	k := p.readUnit(ctx)
	p.readRunning(&k)
	return p.observe(k, c)
}

func (p *Platform) observe(k kubelet, c config.Config) register.Host {
	hostname, _ := p.Hostname()
	k.name = strings.ToLower(strings.TrimSpace(k.flag("hostname-override", hostname)))
	content, _ := p.Root.Read(kubeadmConfig) // kubeadm may not have written it yet
	k.config = k.withoutIDSetting(string(content))
	p.kubelet = k
	s, settingsErr := p.readSettings(k)
	at := k.paths(s)

	h := register.Host{
		Runtime: s.Runtime, PodsDir: at.podsDir, PluginRegistry: filepath.Join(filepath.Dir(at.podsDir), "plugins_registry"),
		Watch: []string{at.kubeconfig, at.bootstrap, at.certificate, at.manifest, flagsFile, oneStartFile},
	}
	h.NodeName, h.GivenID, h.HandedID, h.CanPatchNode = k.name, s.ProviderID, k.handedID, true
	if k.running {
		h.RunningID = cmp.Or(k.idFlag, s.ProviderID)
	}
	h.ExternalCloud = k.flag("cloud-provider", "") == "external" || k.mayChange(namesCloud)
	if k.mayChange(mentionsRuntime) {
		h.Runtime = ""
	}
	if s.runsStaticPods {
		h.StaticPods = s.StaticPodPath
	}
	err := p.observeSituation(&h, at)
	if h.Runtime == "" && (h.Situation != gate.Joined || p.unit.MainPID != 0) { // otherwise kubelet is only between two runs
		h.NoRuntime = check.Warn(check.RuntimeNotVisible, "the script that starts kubelet chooses the runtime's socket")
	}
	h.HasNetworkPod = h.Situation.Joining() && register.HasNetworkPod(p.Root, s.StaticPodPath)
	h.Kubelet = check.NewSet(p.checkCertificate(h, at.certificate, at.kubeconfig), k.check(h, errors.Join(err, settingsErr)))[0]
	if why := p.whyNoID(k, c.ProviderID.Name); why != "" && h.Resolver(p.Root, c.ProviderID).NeedsID() {
		h.Kubelet = check.NewSet(h.Kubelet, check.Warn(check.KubeletUnitUnsupported, "the agent gives no providerID to a new Node here: %s", why))[0]
		h.CannotSetID = true
	}
	switch {
	case h.Situation == gate.Unconfigured:
		h.Cluster = register.PreJoinEndpoint(c.APIServer, k.env)
	case h.Situation == gate.Incomplete:
		h.Repairing = h.HasRun
	case h.Situation.Joining() && h.HasRun && p.isRepair(at):
		h.Situation, h.Rejoin, h.Repairing = gate.Incomplete, h.Situation, true
	}
	return h
}

// whyNoID is empty if the agent can give a new Node its ID.
func (p *Platform) whyNoID(k kubelet, providerName string) string {
	switch where, _ := p.placeFor(k, ""); {
	case k.mentions(mentionsID):
		return "the script that starts kubelet mentions a providerID"
	case slices.Contains(k.args, idFlag("")):
		return "kubelet is given an empty --provider-id, which would override it"
	case k.mentions(mentionsName):
		return "the script that starts kubelet may change the Node's name"
	case k.mentions(mentionsCloud) && providerName == provider.BYOH: // a cloud controller could not replace that ID
		return "the script that starts kubelet mentions --cloud-provider"
	case where == nowhere && !k.ungated:
		return errNoPlace.Error()
	}
	return ""
}

func (k kubelet) check(h register.Host, err error) check.Check {
	switch {
	case err != nil && h.Situation == gate.Joined:
		return check.Fail(check.KubeconfigUnreadable, "%v", err).Advise("Correct that file or restore it from a backup, and run `systemctl restart kubelet`.")
	case err != nil:
		return check.Fail(check.KubeconfigUnreadable, "%v", err)
	case h.NodeName != k.name && !k.mayChange(mentionsName):
		c := check.Fail(check.HostNameChanged, "the host name has changed from %s to %s, and kubelet's certificate is for Node %[1]s", h.NodeName, k.name)
		if k.flag("hostname-override", "") != "" {
			return c.Advise("Set kubelet's --hostname-override back to %s, and run `systemctl restart kubelet`.", h.NodeName)
		}
		return c.Advise("Restore it: `hostnamectl set-hostname %s && systemctl restart kubelet`, and keep DHCP or cloud-init from changing it. A new name needs a new join.", h.NodeName)
	case k.ungated:
		return check.Warn(check.GateNotInstalled, "kubelet's unit does not run `nodegate wait`, so no join is held")
	case k.mentions(mentionsProxy):
		return check.Warn(check.KubeletUnitUnsupported, "the script that starts kubelet mentions a proxy, and the agent uses only the unit's").
			Advise("Set kubelet's proxy with Environment= in a drop-in, so that the agent's probes take the same way as kubelet.")
	case h.Situation == gate.Unconfigured:
		return check.Pass(check.Kubelet, "kubeadm has written nothing yet")
	}
	return check.Pass(check.Kubelet, "its settings for Node %s are readable", h.NodeName)
}
