package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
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

// kubelet is how kubelet runs, or would be started, without the agent.
type kubelet struct {
	// words are the unit's command, before systemd expands its variables.
	words, args []string
	env         map[string]string
	// name is the Node name that kubelet would take.
	name string
	// envFiles are in the order in which they are read. setBy names the last file that sets each variable.
	envFiles []string
	setBy    map[string]string
	// config is the content of kubeadm's config file.
	config string
	// handedID is the ID that the agent has handed to kubelet.
	handedID string

	// guessed says that systemd could not be asked, and ungated that it would start kubelet without asking the agent.
	guessed, ungated bool
	// steps are the operator's ExecStartPre commands.
	steps [][]string
	// script is empty for a plain unit, in which systemd itself starts kubelet as soon as the hold ends. See readScript.
	script string
	// running says that args are those of the running kubelet.
	running bool
	// idFlag is the --provider-id that counts in the running kubelet, the agent's own included.
	idFlag string
	// runningEnv is nil unless the running kubelet's environment can be read, which the daemon's sandbox does not allow.
	runningEnv map[string]string
}

// realEnv is the environment by which kubelet reaches its cluster.
func (k kubelet) realEnv() map[string]string {
	if k.runningEnv != nil {
		return k.runningEnv
	}
	return k.env
}

// readUnit finds out how systemd would start kubelet now.
func (p *Platform) readUnit(ctx context.Context) kubelet {
	if unit, err := p.Systemd.Kubelet(ctx); err == nil {
		p.unit = unit
	}
	unit := p.unit
	k := kubelet{guessed: len(unit.Command) == 0, handedID: p.handedID()}
	if k.guessed {
		unit = stockUnit
	}
	isGate := func(words []string) bool { return strings.Contains(strings.Join(words, " "), "nodegate wait") }
	gate := slices.IndexFunc(unit.PreCommands, isGate)
	k.ungated, k.steps = !k.guessed && gate < 0, slices.DeleteFunc(slices.Clone(unit.PreCommands), isGate)
	var laterSteps [][]string
	if gate >= 0 { // the agent's drop-in sorts last, unless an operator has gone out of their way
		laterSteps = slices.Clone(k.steps[gate:])
	}

	p.readEnv(&k, unit)
	k.words, k.args = unit.Command, expand(unit.Command, k.env)
	if !p.isKubelet(unit.Command[0]) || len(laterSteps) > 0 {
		p.readScript(&k, unit, laterSteps)
	}
	return k
}

// readRunning replaces the arguments with those of the running kubelet, if there is one.
func (p *Platform) readRunning(k *kubelet) {
	if p.unit.MainPID == 0 {
		return
	}
	processes := []hostfs.Process{p.Root.Process(p.unit.MainPID)}
	if k.script != "" { // a script may run kubelet as its child
		processes = append(processes, p.Root.Processes("kubelet")...)
	}
	for _, process := range processes {
		args := process.Args()
		stat, _ := process.Stat() // it may have ended
		if len(args) > 0 && filepath.Base(args[0]) == "kubelet" && (process.PID == p.unit.MainPID || stat.PPID == p.unit.MainPID) {
			if environ, err := process.Environ(); err == nil && len(environ) > 0 {
				k.runningEnv = hostfs.Env(environ)
			}
			k.idFlag = register.FlagValue(args, "provider-id")
			k.args, k.running = slices.DeleteFunc(args, func(arg string) bool { return arg == idFlag(k.handedID) }), true
		}
	}
}

func (p *Platform) readEnv(k *kubelet, unit Unit) {
	k.env, k.setBy, k.envFiles = hostfs.Env(unit.Environment), map[string]string{}, unit.EnvFiles
	files := unit.EnvFiles
	if !p.isKubelet(unit.Command[0]) {
		files = append([]string{flagsFile}, files...) // a script may read kubeadm's flags by itself
	}
	for _, pattern := range files {
		if pattern == idFile || pattern == oneStartFile {
			continue
		}
		for _, file := range p.glob(pattern) {
			content, _ := p.Root.Read(file) // systemd reports a file that it needs and cannot read
			text := string(content)
			if pattern == flagsFile {
				text = withoutIDFlag(text, k.handedID)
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

// flag is fallback if kubelet is not given that flag.
func (k kubelet) flag(name, fallback string) string {
	return cmp.Or(register.FlagValue(k.args, name), fallback)
}

// mayChange reports whether the script mentions a setting, while there is no running kubelet to show its value.
func (k kubelet) mayChange(setting func() *regexp.Regexp) bool {
	return !k.running && k.mentions(setting)
}

func (k kubelet) mentions(setting func() *regexp.Regexp) bool {
	return k.script != "" && setting().MatchString(k.script)
}

// settings are the fields of KubeletConfiguration that the agent reads.
type settings struct {
	ProviderID    string `json:"providerID"`
	Runtime       string `json:"containerRuntimeEndpoint"`
	StaticPodPath string `json:"staticPodPath"`
	// runsStaticPods is false if nothing names a path, which is then only where kubeadm puts its manifests.
	runsStaticPods     bool
	CgroupDriver       string `json:"cgroupDriver"`
	HealthzPort        int    `json:"healthzPort"`
	HealthzBindAddress string `json:"healthzBindAddress"`
	Authentication     struct {
		X509 struct {
			ClientCAFile string `json:"clientCAFile"`
		} `json:"x509"`
	} `json:"authentication"`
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
	s := settings{HealthzPort: 10248, HealthzBindAddress: "127.0.0.1"}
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
	if k.mayChange(mentionsID) || k.mayChange(mentionsName) {
		s.ProviderID = "" // it may be a placeholder that is yet to be filled in, or be meant for another name
	}
	s.StaticPodPath = k.flag("pod-manifest-path", s.StaticPodPath)
	s.runsStaticPods, s.StaticPodPath = s.StaticPodPath != "", cmp.Or(s.StaticPodPath, "/etc/kubernetes/manifests")
	s.Runtime = filepath.Clean(strings.TrimPrefix(cmp.Or(k.flag("container-runtime-endpoint", s.Runtime), defaultRuntime), "unix:"))
	return s, errors.Join(faults...)
}
