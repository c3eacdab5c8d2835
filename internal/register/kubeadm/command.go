package kubeadm

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"nodegate/internal/hostfs"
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
	scriptOption   = regexp.MustCompile(`^-\w*c$`)
	comment        = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	sourcedFile    = regexp.MustCompile(`(?m)(?:^|[;&])\s*(?:\.|source)\s+["']?(/[^\s;"']+)`)
	bracedVariable = regexp.MustCompile(`\$\{\w+\}`)
	shellSyntax    = strings.NewReplacer("$(", computed, "`", computed, ") ", computed+" ", ")\n", computed+"\n", ";", " ", "\\\n", "")
	// A shell evaluates these in a file that it sources, and in a variable that systemd has put into its code.
	substitution = strings.NewReplacer("$", computed, "`", computed)
	export       = regexp.MustCompile(`(?m)^\s*export\s+`)
	systemdPath  = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"}
)

// readCommand finds the code of `sh -c`, and of any script that the command names or gives to run-parts.
func readCommand(root hostfs.Root, words []string) (c command) {
	named := slices.Clone(words)
	for i, word := range words {
		isShell := func(word string) bool { return slices.Contains(shells, filepath.Base(word)) }
		if i > 0 && scriptOption.MatchString(words[i-1]) && slices.ContainsFunc(words[:i], isShell) {
			c.scripts, named = append(c.scripts, strings.ReplaceAll(word, "$$", "$")), append(named, splitWords(word)...)
		} else {
			c.words = append(c.words, word)
		}
	}
	for _, file := range scriptFiles(root, named) {
		if info, err := root.Stat(file); err != nil || !filepath.IsAbs(file) || !info.Mode().IsRegular() || info.Size() > maxScript {
			continue
		}
		if content, _ := root.Read(file); strings.HasPrefix(string(content), "#!") {
			c.scripts = append(c.scripts, comment.ReplaceAllString(string(content), ""))
		}
	}
	return c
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

func (c command) text() string { return strings.Join(slices.Concat(c.words, c.scripts), "\n") }

// uses reports whether the command splits a variable into arguments. systemd's ${NAME} and a shell's "$NAME" make only one.
func (c command) uses(name string) bool {
	variable, code := `\$\{?`+name+`\b\}?`, strings.Join(c.scripts, "\n")
	return slices.Contains(c.words, "$"+name) ||
		(regexp.MustCompile(variable).MatchString(code) && !regexp.MustCompile(`\s"`+variable+`"`).MatchString(code))
}

// sourced lists the files that the scripts read variables from.
func (c command) sourced() (files []string) {
	for _, match := range sourcedFile.FindAllStringSubmatch(strings.Join(c.scripts, "\n"), -1) {
		files = append(files, match[1])
	}
	return files
}

// expand gives the arguments that systemd, and then a shell, would make. unset replaces a ${VARIABLE} that env lacks.
func (c command) expand(env map[string]string, unset string) (args []string) {
	lookUp := func(name, otherwise string) string {
		if value, set := env[name]; set {
			return value
		}
		return otherwise
	}
	for _, script := range c.scripts { // a wrapper usually puts its own arguments last
		code := os.Expand(shellSyntax.Replace(script), func(name string) string { return substitution.Replace(lookUp(name, computed)) })
		args = append(args, splitWords(code)...)
	}
	for _, word := range c.words {
		if name, whole := strings.CutPrefix(word, "$"); whole && !strings.HasPrefix(name, "{") {
			args = append(args, splitWords(env[name])...)
			continue
		}
		args = append(args, bracedVariable.ReplaceAllStringFunc(word, func(v string) string { return lookUp(v[2:len(v)-1], unset) }))
	}
	return args
}
