package kubeadm

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/yaml"

	"nodegate/internal/hostfs"
	"nodegate/internal/kube"
	"nodegate/internal/register"
)

const (
	// clusterAPIJoin is where Cluster API's bootstrap data puts kubeadm's config. It stays there after the join, and after a reset.
	clusterAPIJoin, clusterAPISuccess = "/run/kubeadm/kubeadm-join-config.yaml", "/run/cluster-api/bootstrap-success.complete"
	recentJoin                        = time.Hour
)

// Describe implements register.Reader.
func (p *Platform) Describe() register.Details {
	k := p.kubelet
	s, _ := p.readSettings(k) // Observe reports the error
	d := register.Details{
		RuntimeSocket: s.Runtime, ConfigFile: k.flag("config", ""), RootDir: k.flag("root-dir", defaultRootDir),
		CgroupDriver: k.flag("cgroup-driver", cmp.Or(s.CgroupDriver, "cgroupfs")),
		ControlPlane: p.Root.Exists(filepath.Join(s.StaticPodPath, "kube-apiserver.yaml")),
	}
	if info, err := p.Root.Stat(flagsFile); err == nil {
		d.Configured = info.ModTime()
	}
	if port := k.flag("healthz-port", strconv.Itoa(s.HealthzPort)); port != "0" {
		d.HealthURL = "http://" + net.JoinHostPort(k.flag("healthz-bind-address", s.HealthzBindAddress), port) + "/healthz"
	}
	for _, name := range []string{"kubeadm", "kubelet", "containerd", "crio"} {
		for _, process := range p.Root.Processes(name) {
			d.Commands = append(d.Commands, strings.Join(process.Args(), " "))
			if joins(process) {
				d.KubeadmRuns, d.Discovery = true, p.discoveryOf(process)
			}
		}
	}
	if info, err := p.Root.Stat(clusterAPIJoin); err == nil && !d.KubeadmRuns && time.Since(info.ModTime()) < recentJoin {
		if success, err := p.Root.Stat(clusterAPISuccess); err != nil || success.ModTime().Before(info.ModTime()) {
			d.Discovery = p.discover(p.readJoinConfig(clusterAPIJoin), "/", k.env, clusterAPIJoin)
		}
	}
	return d
}

// joinDiscovery is the discovery section of a JoinConfiguration.
type joinDiscovery struct {
	BootstrapToken struct{ APIServerEndpoint, Token string }
	File           struct{ KubeConfigPath string }
}

func (p *Platform) readJoinConfig(file string) joinDiscovery {
	content, _ := p.Root.Read(file) // kubeadm has read it, and will have said what is wrong
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
		var config struct {
			Kind      string
			Discovery joinDiscovery
		}
		if documents.Decode(&config) != nil || config.Kind == "JoinConfiguration" {
			return config.Discovery
		}
	}
}

func (p *Platform) discoveryOf(kubeadm hostfs.Process) register.Discovery {
	args, dir := kubeadm.Args(), fmt.Sprintf("/proc/%d/cwd", kubeadm.PID)
	var d joinDiscovery
	if file := register.FlagValue(args, "config"); file != "" {
		d = p.readJoinConfig(within(dir, file))
	}
	for i, arg := range args {
		_, port, _ := net.SplitHostPort(arg)
		if _, err := strconv.ParseUint(port, 10, 16); err == nil && arg[0] != '-' && slices.Contains(args[:i], "join") {
			d.BootstrapToken.APIServerEndpoint = arg
		}
	}
	d.BootstrapToken.Token = cmp.Or(register.FlagValue(args, "discovery-token"), register.FlagValue(args, "token"), d.BootstrapToken.Token)
	d.File.KubeConfigPath = cmp.Or(register.FlagValue(args, "discovery-file"), d.File.KubeConfigPath)
	environ, _ := kubeadm.Environ()
	return p.discover(d, dir, hostfs.Env(environ), "the running kubeadm")
}

func (p *Platform) discover(d joinDiscovery, dir string, env map[string]string, source string) register.Discovery {
	if d.File.KubeConfigPath != "" {
		e, _ := kube.Load(p.Root, within(dir, d.File.KubeConfigPath), env) // a file that kubeadm downloads gives no endpoint
		return register.Discovery{Endpoint: kube.Endpoint{URL: e.URL, CA: e.CA, ServerName: e.ServerName, Insecure: e.Insecure, Proxy: e.Proxy}, Source: source}
	}
	if d.BootstrapToken.APIServerEndpoint == "" {
		return register.Discovery{}
	}
	url := "https://" + d.BootstrapToken.APIServerEndpoint
	return register.Discovery{Endpoint: kube.Endpoint{URL: url, Insecure: true, Proxy: kube.ProxyFor(url, env)}, Source: source, Token: d.BootstrapToken.Token}
}

// within does not clean the path, because dir may be a link.
func within(dir, file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return dir + "/" + file
}
