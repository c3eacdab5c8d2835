package cni

import (
	"io/fs"
	"os"
	"strings"

	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

var (
	crioSetting = lazy.Regexp(`(?m)^\s*cni_default_network\s*=\s*["']([^"']*)`)
	crioFlag    = lazy.Regexp(` --?cni-default-network[= ](\S*)`)
)

// crioNetwork is the name of the one network that CRI-O is told to use; empty if it takes the first.
func crioNetwork(root hostfs.Root) (name string) {
	dropIns, _ := fs.Glob(os.DirFS(string(root)), "etc/crio/crio.conf.d/*") // the pattern is valid
	for _, file := range append([]string{"etc/crio/crio.conf"}, dropIns...) {
		content, _ := root.Read("/" + file) // each of them is optional
		if match := crioSetting().FindSubmatch(content); match != nil {
			name = string(match[1])
		}
	}
	for _, crio := range root.Processes("crio") {
		if match := crioFlag().FindStringSubmatch(strings.Join(crio.Args(), " ")); match != nil {
			name = match[1]
		}
	}
	return name
}
