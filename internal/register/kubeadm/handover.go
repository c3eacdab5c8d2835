package kubeadm

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

// This file hands the providerID to kubelet. The ID is written once, into a file that `kubeadm reset` removes,
// so that kubelet has it whether or not the agent can run, and no copy of the operator's settings can go stale.

const (
	// idFile says which ID the agent has handed over. kubeadm's flags cannot say so: `kubeadm upgrade` parses
	// that file itself, accepts no comment in it, and sorts the flags.
	idFile = "/var/lib/kubelet/nodegate.env"
	// oneStartFile overrides a variable for one run of kubelet. The drop-in removes it when kubelet stops.
	oneStartFile = RunDir + "/kubelet.env"

	idVariable    = "NODEGATE_PROVIDER_ID"
	kubeadmArgs   = "KUBELET_KUBEADM_ARGS"
	ownArgs       = "NODEGATE_KUBELET_ARGS"
	idSettingNote = " # added by nodegate\n"
)

// place is a way for the ID to reach kubelet.
type place int

// The places, best first.
const (
	nowhere place = iota
	// inKubeadmFlags is ahead of kubeadm's own flags, so that any later --provider-id wins.
	inKubeadmFlags
	// inSpareVariable sets, in idFile, a variable that the unit reads and nothing else sets.
	inSpareVariable
	// inKubeadmConfig is for a unit that has its flags written out. It comes first for a unit that runs a script,
	// because any ID that the script gives kubelet wins over the config's.
	inKubeadmConfig
	// inOneStartFile needs the agent at each start.
	inOneStartFile
)

// spareVariables begins with the agent's own variable, which comes before any other place if the unit reads it.
// Kubespray's unit still reads the other two, though kubelet no longer has the flags that they were for.
var spareVariables = []string{ownArgs, "KUBE_LOGTOSTDERR", "KUBELET_API_SERVER"}

var (
	errNoPlace = errors.New("kubelet's unit neither passes on $" + kubeadmArgs + " nor reads a " + kubeadmConfig + " that the agent can add to")

	flagsStart = lazy.Regexp(`(?m)^` + kubeadmArgs + `="`)
	anyIDFlag  = lazy.Regexp(`--provider-id=[^ "]+ ?`)
	madeID     = lazy.Regexp(`^(byoh://[^/]+/)[0-9a-f]{16}$`)
	idSetting  = lazy.Regexp(`(?m)^providerID: ["']?([^\s"']*).*\n`)
	// Text can be added to kubeadm's config only while it is one YAML document in block style.
	blockYAML     = lazy.Regexp(`(?m)^kind: `)
	notExtensible = lazy.Regexp(`(?m)^providerID:|\n---|\n\.\.\.`)
)

// placeFor also returns the variable, for the places that need one.
func (p *Platform) placeFor(k kubelet, id string) (place, string) {
	unsafe := " \t\"'\\$`"
	if k.script != "" {
		unsafe += "()&;|<>*?[]#"
	}
	asFlag := !strings.ContainsAny(id, unsafe)
	flags, _ := p.Root.Read(flagsFile) // setBy is empty if it cannot be read
	inFlags := k.uses(kubeadmArgs) && k.setBy[kubeadmArgs] == flagsFile && len(flagsStart().FindAll(flags, 2)) == 1
	spare := slices.IndexFunc(spareVariables, func(name string) bool { return k.env[name] == "" && k.canSet(name, idFile) })
	// Ahead of a join there is no config yet, and kubeadm is going to write one in block style.
	extensible := k.config == "" || (blockYAML().MatchString(k.config) && !notExtensible().MatchString(k.config))
	mayBeReplaced := strings.Contains(pathFlag().ReplaceAllString(k.script, ""), kubeadmConfig)
	inConfig := extensible && !mayBeReplaced && k.flag("config", "") == kubeadmConfig
	readsFlags := k.uses(kubeadmArgs) || strings.Contains(k.script, kubeadmArgs)
	switch {
	case spare != 0 && id != "" && id == k.handedID && k.script != "" && readsFlags && strings.Contains(string(flags), idFlag(id)):
		return inKubeadmFlags, "" // an earlier version has put the ID there, and kubelet has joined with it
	case spare != 0 && inConfig && k.script != "":
		return inKubeadmConfig, ""
	case spare != 0 && asFlag && inFlags:
		return inKubeadmFlags, ""
	case spare >= 0 && asFlag:
		return inSpareVariable, spareVariables[spare]
	case inConfig:
		return inKubeadmConfig, ""
	case asFlag && k.oneStartVariable() != "":
		return inOneStartFile, k.oneStartVariable()
	}
	return nowhere, ""
}

// uses reports whether a variable becomes a part of kubelet's arguments. A script counts only for the agent's own variable.
func (k kubelet) uses(name string) bool {
	return slices.Contains(k.words, "$"+name) || (name == ownArgs && strings.Contains(k.script, name))
}

// canSet reports whether a value that the agent's file gives a variable would reach kubelet's command line.
func (k kubelet) canSet(name, file string) bool {
	return k.uses(name) && slices.Index(k.envFiles, file) > slices.Index(k.envFiles, k.setBy[name])
}

// oneStartVariable is empty if no flag can be added for one start.
func (k kubelet) oneStartVariable() string {
	for _, name := range append([]string{kubeadmArgs, "KUBELET_EXTRA_ARGS"}, spareVariables...) {
		if k.canSet(name, oneStartFile) {
			return name
		}
	}
	return ""
}

func idFlag(id string) string { return "--provider-id=" + id }

func (p *Platform) handedID() string {
	content, _ := p.Root.Read(idFile) // it is absent until the first handover
	return parseEnvFile(string(content))[idVariable]
}

// withoutIDFlag also takes out the flag of another node's agent, from a file that has been copied.
func withoutIDFlag(flags, id string) string {
	return anyIDFlag().ReplaceAllStringFunc(flags, func(flag string) string {
		given := strings.TrimPrefix(strings.TrimSpace(flag), idFlag(""))
		if made := madeID().FindStringSubmatch(given); given == id || (id != "" && made != nil && !strings.HasPrefix(id, made[1])) {
			return ""
		}
		return flag
	})
}

// withoutIDSetting also takes out the setting of another node's agent, whose note a tool that rewrites YAML has dropped.
func (k kubelet) withoutIDSetting(config string) string {
	return idSetting().ReplaceAllStringFunc(config, func(line string) string {
		made := madeID().FindStringSubmatch(idSetting().FindStringSubmatch(line)[1])
		if strings.HasSuffix(line, idSettingNote) || (made != nil && k.name != "" && made[1] != "byoh://"+k.name+"/") {
			return ""
		}
		return line
	})
}

// handOver puts the ID in its place, and takes it out of every other. An empty ID is put nowhere.
// Only the files that have to change are written.
func (p *Platform) handOver(k kubelet, id string) (place, error) {
	where, variable := p.placeFor(k, id)
	if id == "" {
		where = nowhere
	} else if where == nowhere {
		return where, errNoPlace
	}
	// The old flag goes first and the new one last, so that idFile accounts for the agent's flag after any crash.
	if k.handedID != "" && (k.handedID != id || where != inKubeadmFlags) {
		if err := hostfs.Edit(p.Root.Path(flagsFile), func(flags string) string { return withoutIDFlag(flags, k.handedID) }); err != nil {
			return where, err
		}
	}
	if err := p.writeIDFile(id, where, variable); err != nil {
		return where, err
	}
	err := hostfs.Edit(p.Root.Path(kubeadmConfig), func(config string) string {
		config = k.withoutIDSetting(config)
		if where == inKubeadmConfig {
			config = strings.TrimSuffix(config, "\n") + "\nproviderID: " + strconv.Quote(id) + idSettingNote
		}
		return config
	})
	if where != inKubeadmFlags {
		return where, err
	}
	return where, errors.Join(err, hostfs.Edit(p.Root.Path(flagsFile), func(flags string) string {
		if strings.Contains(flags, idFlag(id)+" ") || strings.Contains(flags, idFlag(id)+`"`) {
			return flags
		}
		return flagsStart().ReplaceAllLiteralString(withoutIDFlag(flags, id), kubeadmArgs+`="`+idFlag(id)+" ")
	}))
}

func (p *Platform) writeIDFile(id string, where place, variable string) error {
	if id == "" {
		return p.remove(idFile)
	}
	content := "# The providerID that nodegate has given kubelet. `kubeadm reset` removes it. See nodegate(8).\n" + envLine(idVariable, id)
	if where == inSpareVariable {
		content += envLine(variable, idFlag(id))
	}
	if old, _ := p.Root.Read(idFile); string(old) == content {
		return nil
	}
	return hostfs.Save(p.Root.Path(idFile), []byte(content), 0o644)
}

// remove does not fail for a file that is absent, even on a read-only disk.
func (p *Platform) remove(file string) error {
	if _, err := p.Root.Stat(file); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return os.Remove(p.Root.Path(file))
}
