package kubeadm

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

// computed stands for text that is worked out only when kubelet starts. No real argument can hold it.
const computed = "\x00"

// maxScript keeps kubelet's own binary from being read.
const maxScript = 64 << 10

// command is one of a unit's command lines.
type command struct {
	// words are as systemd has them, before it expands variables. scripts is the shell code that they run.
	words, scripts []string
}

var (
	shells         = []string{"sh", "ash", "bash", "dash"}
	scriptOption   = lazy.Regexp(`^-\w*c$`)
	comment        = lazy.Regexp(`(?m)(^|\s)#.*$`)
	sourcedFile    = lazy.Regexp(`(?m)(?:^|[;&|{]|\b(?:then|else|do)\s)\s*(?:\.|source)\s+["']?(/[^\s;"']+)`)
	assignment     = lazy.Regexp(`(?m)(^|\s)(?:export +)?([A-Za-z_]\w*)=("[^"]*"|'[^']*'|\S*)`)
	subshell       = lazy.Regexp(`\$\([^()]*\)|\x60[^\x60]*\x60`)
	unsetting      = lazy.Regexp(`\bunset ([\w -]+)`)
	bracedVariable = lazy.Regexp(`\$\{\w+\}`)
	shellSyntax    = strings.NewReplacer("$(", computed, "`", computed, ") ", computed+" ", ")\n", computed+"\n", ";", " ", "\\\n", "")
	// A shell evaluates these in a file that it sources, and in a variable that systemd has put into its code.
	substitution = strings.NewReplacer("$", computed, "`", computed)
	export       = lazy.Regexp(`(?m)^\s*export\s+`)
	systemdPath  = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"}
)

// readCommand finds the code of `sh -c`, and of any script that the command names or gives to run-parts.
func readCommand(root hostfs.Root, words []string) (c command) {
	named := slices.Clone(words)
	for i, word := range words {
		isShell := func(word string) bool { return slices.Contains(shells, filepath.Base(word)) }
		if i > 0 && scriptOption().MatchString(words[i-1]) && slices.ContainsFunc(words[:i], isShell) {
			c.scripts, named = append(c.scripts, strings.ReplaceAll(word, "$$", "$")), append(named, splitWords(word)...)
		} else {
			c.words = append(c.words, word)
		}
	}
	for _, file := range scriptFiles(root, named) {
		if content := smallFile(root, file); strings.HasPrefix(content, "#!") {
			c.scripts = append(c.scripts, comment().ReplaceAllString(content, ""))
		}
	}
	return c
}

// smallFile is empty if the word names anything else. Files under /proc, some of which block, have no size.
func smallFile(root hostfs.Root, word string) string {
	if info, err := root.Stat(word); err != nil || !filepath.IsAbs(word) || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxScript {
		return ""
	}
	content, _ := root.Read(word)
	return string(content)
}

func scriptFiles(root hostfs.Root, words []string) (files []string) {
	for i, word := range words {
		files = append(files, word)
		if i == 0 && !filepath.IsAbs(word) {
			for _, dir := range systemdPath {
				files = append(files, filepath.Join(dir, word))
			}
		} else if filepath.Base(words[0]) == "run-parts" {
			entries, _ := os.ReadDir(root.Path(word)) // most words are no directory
			for _, entry := range entries {
				files = append(files, filepath.Join(word, entry.Name()))
			}
		}
	}
	return files
}

func (c command) text() string {
	return strings.Join(c.words, " ") + "\n" + strings.Join(c.scripts, "\n")
}

// uses reports whether the command splits a variable into arguments. systemd's ${NAME} and a shell's "$NAME" make only one.
func (c command) uses(name string) bool {
	variable, code := `\$\{?`+name+`\b\}?`, strings.Join(c.scripts, "\n")
	return slices.Contains(c.words, "$"+name) ||
		(regexp.MustCompile(variable).MatchString(code) && !regexp.MustCompile(`\s"`+variable+`"`).MatchString(code))
}

// sourced lists the files that the scripts read variables from.
func (c command) sourced() (files []string) {
	for _, match := range sourcedFile().FindAllStringSubmatch(strings.Join(c.scripts, "\n"), -1) {
		files = append(files, match[1])
	}
	return files
}

// shellValue is what a shell makes of $NAME or ${NAME:-default}.
func shellValue(env map[string]string, reference string) string {
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	switch value, set := env[name]; {
	case hasFallback && set && value == "":
		return substitution.Replace(fallback)
	case set:
		return substitution.Replace(value)
	}
	return computed
}

// assigned is env after the scripts' own assignments. One that may not run, such as an indented one, is computed in certain.
func (c command) assigned(env map[string]string) (certain, likely map[string]string) {
	certain, likely = maps.Clone(env), maps.Clone(env)
	seen := map[string]bool{}
	code := shellSyntax.Replace(strings.Join(c.scripts, "\n"))
	for _, at := range assignment().FindAllStringSubmatchIndex(code, -1) {
		name, text := code[at[4]:at[5]], code[at[6]:at[7]]
		value := strings.Join(splitWords(os.Expand(text, func(reference string) string { return shellValue(certain, reference) })), " ")
		if !strings.Contains(value, computed) {
			likely[name] = value
		}
		startsLine := at[3] == 0 || code[at[3]-1] == '\n'
		if !startsLine || strings.HasPrefix(text, "(") || (seen[name] && !strings.Contains(text, name)) {
			value = computed
		}
		certain[name], seen[name] = value, true
	}
	for _, word := range c.words { // as after env
		if match := assignment().FindStringSubmatch(word); match != nil && match[1] == "" {
			likely[match[2]] = word[len(match[2])+1:]
		}
	}
	for _, match := range unsetting().FindAllStringSubmatch(strings.Join(c.scripts, "\n"), -1) {
		for name := range strings.FieldsSeq(match[1]) {
			delete(likely, name)
		}
	}
	return certain, likely
}

// expand gives the arguments that systemd, and then a shell, would make. unset replaces a ${VARIABLE} that env lacks.
func (c command) expand(env map[string]string, unset string) (args []string) {
	variables, _ := c.assigned(env)
	for _, script := range c.scripts { // a wrapper usually puts its own arguments last
		for subshell().MatchString(script) { // its words are not kubelet's
			script = subshell().ReplaceAllString(script, computed)
		}
		code := os.Expand(shellSyntax.Replace(script), func(reference string) string { return shellValue(variables, reference) })
		args = append(args, splitWords(code)...)
	}
	for _, word := range c.words {
		if name, whole := strings.CutPrefix(word, "$"); whole && !strings.HasPrefix(name, "{") {
			args = append(args, splitWords(env[name])...)
			continue
		}
		args = append(args, bracedVariable().ReplaceAllStringFunc(word, func(v string) string {
			if value, set := env[v[2:len(v)-1]]; set {
				return value
			}
			return unset
		}))
	}
	return args
}
