package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// carriers are the variables that can take the agent's flags. kubeadm's own comes first:
// the operator's then stays untouched, and whatever it holds still has the last word.
var carriers = []string{"KUBELET_KUBEADM_ARGS", "KUBELET_EXTRA_ARGS"}

// stockUnit is the Kubernetes packages' unit, which stands in when systemd cannot be asked.
var stockUnit = Unit{
	Command: []string{"kubelet", "$KUBELET_KUBECONFIG_ARGS", "$KUBELET_CONFIG_ARGS", "$KUBELET_KUBEADM_ARGS", "$KUBELET_EXTRA_ARGS"},
	Environment: []string{
		"KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=" + defaultBootstrap + " --kubeconfig=" + defaultKubeconfig,
		"KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml",
	},
	EnvFiles: []string{flagsFile, "/etc/default/kubelet", "/etc/sysconfig/kubelet", EnvFile},
}

// kubelet is how kubelet would be started without the agent.
type kubelet struct {
	env  map[string]string
	args []string
	// carrier is empty if no variable of the agent's would reach the command line.
	carrier string
	// ungated says that systemd would start kubelet without asking the agent.
	ungated bool
}

func (p *Platform) readKubelet(ctx context.Context) kubelet {
	if unit, err := p.Systemd.Kubelet(ctx); err == nil {
		p.unit = unit
	}
	unit := p.unit
	known := len(unit.Command) > 0
	if !known {
		unit = stockUnit
	}
	k := kubelet{env: map[string]string{}, ungated: known && !strings.Contains(strings.Join(unit.PreCommands, " "), "nodegate")}
	assign(k.env, unit.Environment)
	overridden := map[string]string{} // by files that systemd reads after the agent's
	for _, file := range unit.EnvFiles {
		if file == EnvFile {
			clear(overridden)
			continue
		}
		content, _ := p.Root.Read(file) // they are optional, and kubeadm may not have written its own yet
		values := parseEnvFile(string(content))
		maps.Copy(k.env, values)
		maps.Copy(overridden, values)
	}
	p.applyUnitEnv(k.env)
	k.args = expand(unit.Command, k.env)

	command := strings.Join(unit.Command, " ")
	for _, name := range slices.Backward(carriers) {
		if _, lost := overridden[name]; strings.Contains(command, name) && (!lost || k.ungated) {
			k.carrier = name
		}
	}
	return k
}

// applyUnitEnv prefers systemd's own reading of a variable, which is exact, until the variable is edited during a hold.
func (p *Platform) applyUnitEnv(env map[string]string) {
	if p.firstEnv == nil {
		p.firstEnv = maps.Clone(env)
	}
	for _, assignment := range p.UnitEnv {
		if name, value, _ := strings.Cut(assignment, "="); env[name] == p.firstEnv[name] {
			env[name] = value
		}
	}
}

func assign(env map[string]string, assignments []string) {
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		env[name] = value
	}
}

func (k kubelet) flag(name, fallback string) string { return cmp.Or(flagValue(k.args, name), fallback) }

// settings are the fields of KubeletConfiguration that the agent reads.
type settings struct {
	ProviderID    string `json:"providerID"`
	Runtime       string `json:"containerRuntimeEndpoint"`
	StaticPodPath string `json:"staticPodPath"`
}

// readSettings applies kubelet's order: the config file, its drop-ins, then flags.
func (p *Platform) readSettings(k kubelet) (settings, error) {
	s := settings{Runtime: "/run/containerd/containerd.sock", StaticPodPath: "/etc/kubernetes/manifests"}
	files := []string{k.flag("config", "")}
	if dir := k.flag("config-dir", ""); dir != "" {
		base := p.Root.Path(dir)
		_ = filepath.WalkDir(base, func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Ext(path) == ".conf" {
				files = append(files, filepath.Join(dir, strings.TrimPrefix(path, base)))
			}
			return nil
		})
	}
	var faults []error
	for _, file := range files {
		// A kubelet whose config is missing or unreadable does not start, and kubeadm restarts it once it is written.
		if content, err := p.Root.Read(file); err == nil && yaml.Unmarshal(content, &s) != nil {
			faults = append(faults, fmt.Errorf("%s does not parse", file))
		}
	}
	s.ProviderID = k.flag("provider-id", s.ProviderID)
	s.StaticPodPath = k.flag("pod-manifest-path", s.StaticPodPath)
	s.Runtime = strings.TrimPrefix(k.flag("container-runtime-endpoint", s.Runtime), "unix://")
	return s, errors.Join(faults...)
}
