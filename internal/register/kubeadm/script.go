package kubeadm

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nodegate/internal/lazy"
	"nodegate/internal/providerid/provider"
	"nodegate/internal/register"
)

// What a script gives kubelet cannot be known until kubelet runs. The agent never evaluates a script.
// It only searches the text for reasons to leave the providerID alone, and any mention is a reason.

var (
	mentionsID      = lazy.Regexp(`(?i)provider[-_]?id`)
	mentionsRuntime = lazy.Regexp(`container[-_]runtime[-_]endpoint`)
	mentionsCloud   = lazy.Regexp(`-cloud[-_]provider`)
	namesCloud      = lazy.Regexp(`-cloud[-_]provider[= ]["']?external`)
	mentionsProxy   = lazy.Regexp(`(?i)(https|no)_proxy`)
	mentionsName    = lazy.Regexp(`hostname[-_]override|hostnamectl|kernel[./]hostname|\bhostname +(-[Fb]|--file|[^-\s|)>;&\x60])`)

	// pathFlag finds the flags that say where kubelet's files are. A path may be a variable, which then matches no file.
	// --kubeconfig is left out: kubeadm's path is fixed, and in a script that flag is more often kubectl's.
	pathFlag = lazy.Regexp(`--(config|config-dir|cert-dir|root-dir)[= ]["']?([/$][\w./-]*)`)
	hostPath = lazy.Regexp(`(/[\w.@+*-]+)+`)
	// ignored is a comment, a search path, a log, or the agent's own line in a copy of kubeadm's config.
	ignored     = lazy.Regexp(`(?m)^\s*#.*$|\bPATH=\S*|/var/log/\S*|^.*` + idSettingNote)
	systemdPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"}
)

// maxScript keeps programs, such as kubelet itself, from being read. maxFiles does so for directories of programs.
const maxScript, maxFiles = 64 << 10, 64

// textOf is the text of some commands, of the files that the commands name, and of the files that those files name.
// It leaves out the files in skip.
func (p *Platform) textOf(commands [][]string, skip ...string) (text string) {
	var patterns []string
	for _, words := range commands {
		text += ignored().ReplaceAllString(strings.Join(words, " "), "") + "\n"
		patterns = append(patterns, programFiles(words[0])...)
	}
	patterns = append(patterns, namedIn(text, "/")...)
	for range 2 {
		var next []string
		for _, pattern := range patterns {
			for _, file := range p.glob(pattern) {
				if !slices.Contains(skip, file) {
					content := ignored().ReplaceAllString(p.smallFile(file), "")
					skip, text, next = append(skip, file), text+content+"\n", append(next, namedIn(content, filepath.Dir(file))...)
				}
			}
		}
		patterns = next
	}
	return text
}

// namedIn takes each path in a text for a file, for a directory, and for a file beside the text, as in "$(dirname $0)/site.sh".
func namedIn(text, dir string) (patterns []string) {
	for _, name := range hostPath().FindAllString(text, -1) {
		patterns = append(patterns, name, name+"/*", filepath.Join(dir, name))
	}
	return patterns
}

// programFiles lists where systemd looks for a command's program.
func programFiles(program string) (files []string) {
	if filepath.IsAbs(program) {
		return []string{program}
	}
	for _, dir := range systemdPath {
		files = append(files, filepath.Join(dir, program))
	}
	return files
}

// glob finds nothing if the pattern matches more than maxFiles.
func (p *Platform) glob(pattern string) []string {
	files, _ := fs.Glob(os.DirFS(string(p.Root)), strings.TrimPrefix(filepath.Clean(pattern), "/"))
	if len(files) > maxFiles {
		return nil
	}
	for i := range files {
		files[i] = "/" + files[i]
	}
	return files
}

// smallFile is empty for anything but a small, regular file. Files under /proc, some of which block, have no size.
func (p *Platform) smallFile(name string) string {
	if info, err := p.Root.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxScript {
		return ""
	}
	content, _ := p.Root.Read(name)
	return string(content)
}

// isKubelet reports whether a command's program is kubelet itself, and not a script of that name.
func (p *Platform) isKubelet(program string) bool {
	isScript := func(file string) bool { return strings.HasPrefix(p.smallFile(file), "#!") }
	return filepath.Base(program) == "kubelet" && !slices.ContainsFunc(programFiles(program), isScript)
}

// readScript is for a unit that does not simply run kubelet. It takes kubelet's arguments to be kubeadm's variables,
// as far as the script names them, and the unit's own words. All else that the script could use goes into k.script.
func (p *Platform) readScript(k *kubelet, unit Unit, laterSteps [][]string) {
	isFlag := func(word string) bool { return strings.HasPrefix(word, "--") }
	command := slices.DeleteFunc(slices.Clone(unit.Command), isFlag)
	k.script = p.textOf(append(laterSteps, command), slices.Concat(k.envFiles, []string{flagsFile, kubeadmConfig, idFile})...)

	for _, name := range slices.Sorted(maps.Keys(k.env)) {
		if !slices.Contains(stockUnit.Command, "$"+name) {
			k.script += "\n" + k.env[name]
		}
	}
	var named []string
	for _, variable := range stockUnit.Command[1:] {
		if strings.Contains(k.script, variable[1:]) {
			named = append(named, variable)
		}
	}
	k.args = append(expand(named, k.env), k.args...)
	// The unit's own ID may be a placeholder, if it does not look like an ID or if the script may edit its file.
	namesEnvFile := slices.ContainsFunc(k.envFiles, func(file string) bool { return file != flagsFile && strings.Contains(k.script, file) })
	if id := register.FlagValue(k.args, "provider-id"); id != "" && (len(laterSteps) > 0 || namesEnvFile || provider.Plausible(id) != nil) {
		k.script += "\n" + idFlag(id)
	}
	for _, match := range pathFlag().FindAllStringSubmatch(k.script, -1) {
		k.args = append(k.args, "--"+match[1]+"="+match[2])
	}
}
