package kubeadm

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file says which of kubelet's flags cannot be known before it starts. The agent reads shell code only roughly,
// so any mention of a flag that it cannot account for counts.

var (
	mentionsID      = regexp.MustCompile(`(?i)provider[-_]?id`)
	mentionsName    = regexp.MustCompile(`hostname[-_]override`)
	mentionsRuntime = regexp.MustCompile(`container[-_]runtime[-_]endpoint`)
	literalFlag     = regexp.MustCompile(`--([\w-]+)[= ]["']?([^\s"'$;` + "`" + `]+)(?:[\s"';]|$)`)
)

// code is shell code, with the small files that it names.
type code struct {
	text  string
	files map[string]string
}

func (p *Platform) readCode(text, handedID string) code {
	c := code{text, map[string]string{}}
	for _, word := range splitWords(shellSyntax.Replace(text)) {
		if content := smallFile(p.Root, word); content != "" && word != idFile {
			c.files[word] = comment.ReplaceAllString(withoutIDFlag(withoutIDSetting(content), handedID), "")
		}
	}
	return c
}

// about is the text that bears on a flag. kubeadm's own flags bear only on an ID, which may be a template that the code fills in.
func (c code) about(flag string) string {
	text := c.text
	for file, content := range c.files {
		if file != flagsFile || flag == "provider-id" {
			text += "\n" + content
		}
	}
	return text
}

func (k kubelet) computes(flag string) bool {
	return strings.Contains(flagValue(k.args, flag), computed)
}

// worksOut reports whether the operator's own code gives a flag a value that cannot be known yet.
func (k kubelet) worksOut(flag string, mentions *regexp.Regexp) bool {
	if k.computes(flag) || mentions.MatchString(k.laterSteps.about(flag)) {
		return true
	}
	value, text := flagValue(k.args, flag), k.wrapper.about(flag)
	if value == "" && text != "" {
		return mentions.MatchString(text) || slices.ContainsFunc(slices.Collect(maps.Values(k.env)), mentions.MatchString)
	}
	return slices.ContainsFunc(literalFlag.FindAllStringSubmatch(text, -1), func(match []string) bool {
		return match[1] == flag && match[2] != value // in another branch, perhaps
	})
}

// computesID is also true of an ID that cannot be judged, because the name that it must match is not known.
func (k kubelet) computesID() bool {
	return k.worksOut("provider-id", mentionsID) || (flagValue(k.args, "provider-id") != "" && k.computesName())
}

func (k kubelet) computesName() bool { return k.worksOut("hostname-override", mentionsName) }

func (k kubelet) computesRuntime() bool {
	return k.worksOut("container-runtime-endpoint", mentionsRuntime)
}
