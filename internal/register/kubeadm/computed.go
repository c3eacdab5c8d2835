package kubeadm

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"nodegate/internal/lazy"
	"nodegate/internal/register"
)

// This file says which of kubelet's flags cannot be known before it starts. The agent reads shell code only roughly,
// so any mention of a flag that it cannot account for counts.

var (
	mentionsID      = lazy.Regexp(`(?i)provider[-_]?id`)
	mentionsName    = lazy.Regexp(`hostname[-_]override`)
	mentionsRuntime = lazy.Regexp(`container[-_]runtime[-_]endpoint`)
	mentionsCloud   = lazy.Regexp(`-cloud[-_]provider`)
	setsHostName    = lazy.Regexp(`set-hostname|\bhostname[ \t]+(-[Fb]|--(file|boot|static +\S)|["'$\x60a-zA-Z])|>\s*/proc/sys/kernel/hostname|kernel\.hostname ?=`)
	literalFlag     = lazy.Regexp(`--([\w-]+)[= ]["']?([^\s"'$;` + "`" + `]+)(?:[\s"';]|$)`)
)

// code is shell code, with the small files that it names.
type code struct {
	text  string
	files map[string]string
}

func (p *Platform) readCode(text string, k kubelet) code {
	c := code{text, map[string]string{}}
	_, variables := command{scripts: []string{text}}.assigned(k.env)
	for _, word := range splitWords(shellSyntax.Replace(text)) {
		pattern := os.Expand(word, func(reference string) string {
			return strings.ReplaceAll(shellValue(variables, reference), computed, "*")
		})
		for _, file := range p.filesLike(pattern) {
			if content := smallFile(p.Root, file); content != "" && file != idFile {
				c.files[file] = comment().ReplaceAllString(withoutIDFlag(k.withoutIDSetting(content), k.handedID), "")
			}
		}
	}
	return c
}

// filesLike follows a wildcard only in the last part of a path, which bounds the search.
func (p *Platform) filesLike(pattern string) (files []string) {
	dir, name := filepath.Split(pattern)
	if !filepath.IsAbs(dir) || !strings.Contains(name, "*") {
		return []string{pattern}
	}
	entries, _ := os.ReadDir(p.Root.Path(dir)) // the code may name one that does not exist
	for _, entry := range entries {
		if matches, _ := filepath.Match(name, entry.Name()); matches {
			files = append(files, dir+entry.Name())
		}
	}
	return files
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
	return strings.Contains(register.FlagValue(k.args, flag), computed)
}

// worksOut reports whether the operator's own code gives a flag a value that cannot be known yet.
func (k kubelet) worksOut(flag string, mentions *regexp.Regexp) bool {
	if k.computes(flag) || mentions.MatchString(k.laterSteps.about(flag)) {
		return true
	}
	value, text := register.FlagValue(k.args, flag), k.wrapper.about(flag)
	if value == "" && text != "" {
		return mentions.MatchString(text) || slices.ContainsFunc(slices.Collect(maps.Values(k.env)), mentions.MatchString)
	}
	return slices.ContainsFunc(literalFlag().FindAllStringSubmatch(text, -1), func(match []string) bool {
		return match[1] == flag && match[2] != value // in another branch, perhaps
	})
}

// computesID is also true of an ID that cannot be judged, because the name that it must match is not known.
func (k kubelet) computesID() bool {
	return k.worksOut("provider-id", mentionsID()) || (register.FlagValue(k.args, "provider-id") != "" && k.computesName())
}

func (k kubelet) computesName() bool {
	renames := register.FlagValue(k.args, "hostname-override") == "" && setsHostName().MatchString(k.laterSteps.text+k.wrapper.text)
	return renames || k.worksOut("hostname-override", mentionsName())
}

// mayHaveCloudController is true in doubt, because such a controller cannot replace an ID that the agent has set.
func (k kubelet) mayHaveCloudController() bool {
	return k.flag("cloud-provider", "") == "external" || k.worksOut("cloud-provider", mentionsCloud())
}

func (k kubelet) computesRuntime() bool {
	return k.worksOut("container-runtime-endpoint", mentionsRuntime())
}
