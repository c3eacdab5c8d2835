package bottlerocket

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register"
)

// Markers in the container's storage. Each holds instance() and nothing else, so there is no format to version.
const (
	// sawStandalone says that kubelet was the agent's to release.
	sawStandalone = "saw-standalone"
	// joined says that it has been. From then on standalone-mode is the operator's alone.
	joined = "joined"
)

// appliedUserData is a marker with the time at which the user data was applied to the settings that the agent has released.
// That text is only ever compared. Bottlerocket keeps userDataRan with the settings, on the OS volume.
const appliedUserData, userDataRan = "applied-user-data", "/var/lib/bottlerocket/early-boot-config.ran"

// onlyJoin, with instance(), is the join's name: Bottlerocket has no reset.
const onlyJoin = "first-boot"

// instance is empty except on EKS. There no certificate shows a join, and the data volume, with the markers,
// is often a snapshot of another instance's. The settings, with pluto's ID, are on the other volume.
func (p *Platform) instance() string {
	if s := p.settings; s != nil && s.usesIAM() && strings.HasPrefix(s.Kubernetes.ProviderID, "aws://") {
		return s.Kubernetes.ProviderID
	}
	return ""
}

func (p *Platform) hasJoined() bool {
	return (p.hasMarker(joined) || p.hasCertificate()) && !p.hasNewSettings()
}

// hasNewSettings is true once the OS volume has been replaced under the same data volume.
// The user data has then made kubelet standalone again, and not an operator.
func (p *Platform) hasNewSettings() bool {
	now := p.userDataMarker()
	before, err := hostfs.Read(now.Path)
	return err == nil && !now.Absent && string(before) != now.Content
}

func (p *Platform) userDataMarker() hostfs.Marker {
	marker := hostfs.Marker{Path: filepath.Join(p.Storage, appliedUserData), Absent: true}
	if info, err := p.Host.Stat(userDataRan); err == nil && p.Host != "" && p.Mode == HostContainer {
		marker.Content, marker.Absent = info.ModTime().UTC().Format(time.RFC3339Nano), false
	}
	return marker
}

func (p *Platform) hasCertificate() bool { return p.Host != "" && p.Host.Exists(certificateFile) }

func (p *Platform) joinedWhateverTheSettings() bool {
	owner, err := hostfs.Root(p.Storage).Line(joined)
	return (err == nil && owner == "") || p.hasCertificate()
}

func (p *Platform) hasMarker(name string) bool {
	owner, err := hostfs.Root(p.Storage).Line(name)
	if err != nil || p.settings == nil {
		return err == nil
	}
	// A marker that names no instance may be a copy too, and must not leave a new instance standalone for good.
	return owner == p.instance() || (owner == "" && !p.settings.Kubernetes.standalone())
}

// marker is written if it can be. Without it, the settings and kubelet's certificate still tell most of the story.
func (p *Platform) marker(name string) hostfs.Marker {
	return hostfs.Marker{Path: filepath.Join(p.Storage, name), Content: p.instance()}
}

// observeStandalone decides whether kubelet is still the agent's to release.
func (p *Platform) observeStandalone(h *register.Host, s settings, c config.Config) {
	standalone, ours := s.Kubernetes.standalone(), p.hasMarker(sawStandalone)
	leave := func(situation gate.Situation) { h.Situation, h.Join, h.OwnsKubeletStart = situation, "", false }
	switch {
	case h.Situation == gate.Joined && standalone:
		h.Kubelet = check.Fail(check.StandaloneAfterJoin, "this host has joined, but standalone-mode is true, so kubelet does not talk to the cluster")
		return
	case h.Situation != gate.Joined && s.ownedElsewhere():
		leave(gate.Incomplete)
		h.Kubelet = check.Warn(check.StandaloneOwnedElsewhere, "the kubeadm-bootstrap container owns standalone-mode, so nothing is held")
		return
	case h.Situation != gate.Joined && p.inWarmPool(s):
		leave(gate.Unconfigured)
		h.Kubelet = check.Pass(check.Kubelet, "it starts when this instance leaves its warm pool")
		return
	case standalone:
		h.Markers = append(h.Markers, p.marker(sawStandalone))
		if unit, _ := p.Host.Read(kubeletUnit); p.Host != "" && strings.Contains(string(unit), "--kubeconfig") {
			h.Kubelet = check.Warn(check.NotStandalone, "standalone-mode is true, but Bottlerocket has not applied it, so kubelet is free to register")
		}
		return
	case h.Situation != gate.Joined && ours && p.Host != "" && p.runsStandalone():
		return // the commit stands, but applying it has failed so far
	case c.Observes() && p.Mode == HostContainer && !s.ownedElsewhere() && !p.hasMarker(joined) && !p.joinedBefore(s, time.Now().Add(-c.Hold.Timeout)):
		// kubelet has not waited for the agent, but the holds that it would have met can still be followed.
		h.Situation, h.Join, h.OwnsKubeletStart = gate.WorkerJoin, onlyJoin+p.instance(), true
		return
	}
	leave(gate.Joined)
	h.Markers = append(h.Markers, p.marker(joined), p.userDataMarker())
	if !ours && !c.Observes() && p.Mode == HostContainer {
		h.Kubelet = check.Warn(check.NotStandalone, "kubelet was not standalone when the agent started, so nothing could be held")
	}
}

func (p *Platform) joinedBefore(s settings, moment time.Time) bool {
	credential := certificateFile
	if s.usesIAM() {
		credential = kubeconfigFile
	}
	info, err := p.Host.Stat(credential)
	return p.Host != "" && err == nil && info.ModTime().Before(moment)
}

// inWarmPool is true while Bottlerocket itself holds kubelet, for days perhaps. A window measured then would say nothing about the join.
func (p *Platform) inWarmPool(s settings) bool {
	return s.Autoscaling.ShouldWait && p.Host != "" && !p.Host.Exists(leftWarmPool) && len(p.kubelets()) == 0
}

// runsStandalone reports whether kubelet is rendered, or still runs, without a kubeconfig.
func (p *Platform) runsStandalone() bool {
	unit, _ := p.Host.Read(kubeletUnit)
	return slices.ContainsFunc(append(p.kubelets(), string(unit)), func(command string) bool { return !strings.Contains(command, "--kubeconfig") })
}

// kubelets has the command line of each that runs.
func (p *Platform) kubelets() (commands []string) {
	for _, kubelet := range p.Host.Processes("kubelet") {
		if command := strings.Join(kubelet.Args(), " "); command != "" {
			commands = append(commands, command)
		}
	}
	return commands
}
