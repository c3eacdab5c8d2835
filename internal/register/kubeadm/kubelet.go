package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"nodegate/internal/hostfs"
	"nodegate/internal/register"
)

const defaultRuntime = "/run/containerd/containerd.sock"

// stockUnit is the Kubernetes packages' unit, which stands in when systemd cannot be asked.
var stockUnit = Unit{
	Command: []string{"kubelet", "$KUBELET_KUBECONFIG_ARGS", "$KUBELET_CONFIG_ARGS", "$KUBELET_KUBEADM_ARGS", "$KUBELET_EXTRA_ARGS"},
	Environment: []string{
		"KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=" + defaultBootstrap + " --kubeconfig=" + defaultKubeconfig,
		"KUBELET_CONFIG_ARGS=--config=" + kubeadmConfig,
	},
	EnvFiles: []string{flagsFile, "/etc/default/kubelet", "/etc/sysconfig/kubelet", idFile, oneStartFile},
}

// kubelet is how kubelet would be started without the agent.
type kubelet struct {
	command command
	// env is systemd's, and runEnv what a wrapper makes of it.
	env, runEnv map[string]string
	args        []string
	// name is the Node name that kubelet would take.
	name string
	// envFiles are in the order in which they are read. setBy names the last of them that sets each variable.
	envFiles []string
	setBy    map[string]string
	// config is the content of kubeadm's config file, if kubelet reads that one.
	config string
	// handedID is the ID that the agent has handed to kubelet.
	handedID string

	// guessed says that systemd could not be asked, and ungated that it would start kubelet without asking the agent.
	guessed, ungated bool
	// steps is the code of the operator's ExecStartPre lines, laterSteps that of those after the agent's, and wrapper that of ExecStart.
	steps               string
	laterSteps, wrapper code
	// postSteps says that the unit has an ExecStartPost.
	postSteps bool
}

func (p *Platform) readKubelet(ctx context.Context) kubelet {
	if unit, err := p.Systemd.Kubelet(ctx); err == nil {
		p.unit = unit
	}
	unit := p.unit
	k := kubelet{guessed: len(unit.Command) == 0, handedID: p.handedID(), postSteps: len(unit.PostCommands) > 0}
	if k.guessed {
		unit = stockUnit
	}
	k.command = readCommand(p.Root, unit.Command)
	p.readEnv(&k, unit)

	gate := slices.IndexFunc(unit.PreCommands, func(words []string) bool { return strings.Contains(strings.Join(words, " "), "nodegate wait") })
	k.ungated = !k.guessed && gate < 0
	var unset, later string
	for i, step := range unit.PreCommands {
		if i == gate {
			continue
		}
		text := readCommand(p.Root, step).text() + "\n"
		if k.steps += text; i > gate {
			later, unset = later+text, computed // the step may write an environment file
		}
	}
	k.laterSteps, k.wrapper = p.readCode(later, k), p.readCode(strings.Join(k.command.scripts, "\n"), k)
	k.args = k.command.expand(k.env, unset)
	_, k.runEnv = k.command.assigned(k.env)
	hostname, _ := p.Hostname()
	k.name = strings.ToLower(strings.TrimSpace(k.flag("hostname-override", hostname)))
	if k.flag("config", "") == kubeadmConfig {
		content, _ := p.Root.Read(kubeadmConfig) // kubeadm may not have written it yet
		k.config = k.withoutIDSetting(string(content))
	}
	return k
}

func (p *Platform) readEnv(k *kubelet, unit Unit) {
	k.env, k.setBy = hostfs.Env(unit.Environment), map[string]string{}
	for i, pattern := range slices.Concat(unit.EnvFiles, k.command.sourced()) {
		k.envFiles = append(k.envFiles, pattern)
		if pattern == idFile || pattern == oneStartFile {
			continue
		}
		files, _ := fs.Glob(os.DirFS(string(p.Root)), strings.TrimPrefix(filepath.Clean(pattern), "/"))
		for _, file := range files {
			content, _ := p.Root.Read("/" + file) // systemd reports one that it needs and cannot read
			text := string(content)
			if pattern == flagsFile {
				text = withoutIDFlag(text, k.handedID)
			}
			if i >= len(unit.EnvFiles) {
				text = export().ReplaceAllString(text, "")
			}
			for name, value := range parseEnvFile(text) {
				k.env[name], k.setBy[name] = value, pattern
			}
		}
	}
	maps.DeleteFunc(k.env, func(name, value string) bool {
		return slices.Contains(unit.Unset, name) || slices.Contains(unit.Unset, name+"="+value)
	})
}

// flag is fallback if kubelet is not given that flag, or if its value cannot be known yet.
func (k kubelet) flag(name, fallback string) string {
	if k.computes(name) {
		return fallback
	}
	return cmp.Or(register.FlagValue(k.args, name), fallback)
}

// settings are the fields of KubeletConfiguration that the agent reads.
type settings struct {
	ProviderID         string `json:"providerID"`
	Runtime            string `json:"containerRuntimeEndpoint"`
	StaticPodPath      string `json:"staticPodPath"`
	CgroupDriver       string `json:"cgroupDriver"`
	HealthzPort        int    `json:"healthzPort"`
	HealthzBindAddress string `json:"healthzBindAddress"`
}

// merge matches keys by their case, as kubelet does.
func (s *settings) merge(config string) error {
	content, err := yaml.YAMLToJSON([]byte(config))
	if err != nil {
		return err
	}
	return json.Unmarshal(content, s)
}

// readSettings applies kubelet's order: the config file, its drop-ins, then flags.
func (p *Platform) readSettings(k kubelet) (settings, error) {
	s := settings{StaticPodPath: "/etc/kubernetes/manifests", HealthzPort: 10248, HealthzBindAddress: "127.0.0.1"}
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
		if content, err := p.Root.Read(file); err == nil && s.merge(k.withoutIDSetting(string(content))) != nil {
			faults = append(faults, fmt.Errorf("%s does not parse", file))
		}
	}
	s.ProviderID = k.flag("provider-id", s.ProviderID)
	if k.computesID() {
		s.ProviderID = "" // it may be a placeholder that is yet to be filled in
	}
	s.StaticPodPath = k.flag("pod-manifest-path", s.StaticPodPath)
	s.Runtime = filepath.Clean(strings.TrimPrefix(cmp.Or(k.flag("container-runtime-endpoint", s.Runtime), defaultRuntime), "unix:"))
	return s, errors.Join(faults...)
}
