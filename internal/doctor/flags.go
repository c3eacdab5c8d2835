package doctor

import (
	"regexp"
	"slices"
	"strings"

	"nodegate/internal/check"
)

// This file has the remedies that take a setting out of kubelet's flags. A command only ever replaces one whole word,
// which stands once in its file. For any other way of writing a flag, the remedy names the file and leaves the edit to a person.

const wordStart, plainValue, wordEnd = `(?:^|[\s="'])`, `=[\w./:,=@+-]*`, `(?:[\s"']|\\\n|$)`

func (j *judge) removeFlag(flag string) check.Advice {
	// Without "=", only another flag or the end of the flags shows that the next word is not the flag's value.
	word := wordStart + `(?:(` + flag + plainValue + `[\w./:,@+-])` + wordEnd + `|(` + flag + `)(?:(?:\s|\\\n)+-|["']|[ \t]*(?:\n|$)))`
	return j.replaceWord(flag, word, func(string) string { return "" })
}

func (j *judge) removeLabels(names []string) check.Advice {
	const flag = "--node-labels"
	// A quote after "=" may begin a value, unless it ends the line.
	word := wordStart + `(?:(` + flag + plainValue + `[\w./:,@+-])` + wordEnd + `|(` + flag + plainValue + `)["']?(?:\s|$))`
	return j.replaceWord(names[0], word, func(word string) string {
		return flag + "=" + strings.Join(slices.DeleteFunc(strings.Split(word[len(flag)+1:], ","), func(label string) bool {
			name, _, _ := strings.Cut(label, "=")
			return slices.Contains(names, name)
		}), ",")
	})
}

// replaceWord edits whichever of the unit's files has the setting. The pattern's groups together are the word.
func (j *judge) replaceWord(setting, pattern string, edit func(word string) string) check.Advice {
	const restart = "systemctl daemon-reload && systemctl restart kubelet`."
	for _, file := range j.kubeletFiles {
		content, _ := j.Root.Read(file)
		if !regexp.MustCompile(`(?m)^[^#\n]*` + regexp.QuoteMeta(setting) + `([= "']|$)`).Match(content) {
			continue
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
			// The command finds the word by the flag's name, because an unknown flag's value may be a secret.
			word := strings.Join(match[1:], "")
			if flag, _, _ := strings.Cut(word, "="); strings.Count(string(content), word[:min(len(word), len(flag)+1)]) == 1 && edit(word) != word {
				expression := flag
				if word != flag {
					expression += "=[[:alnum:]_./:,=@+-]*"
				}
				return check.Advicef("Run `sed -i --follow-symlinks -E %s %s && "+restart, "s#"+expression+"#"+edit(word)+"#", file)
			}
		}
		return check.Advicef("Remove %s, with its value, from kubelet's flags in %s, and run `"+restart, setting, file)
	}
	return check.Advicef("Remove %s from kubelet's flags, and run `systemctl restart kubelet`.", setting)
}
