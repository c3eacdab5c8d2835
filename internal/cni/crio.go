package cni

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

var (
	crioSetting = lazy.Regexp(`(?m)^\s*(cni_default_network|network_dir|plugin_dirs)\s*=\s*(\[(?:#.*|[^\]#])*\]|.*)`)
	crioValue   = lazy.Regexp(`(?m)#.*|["']([^"'\n]*)["']`)
	crioFlag    = lazy.Regexp(` --?(cni-default-network|cni-config-dir|cni-plugin-dir)[= ](\S*)`)
)

// readCRIOConfig adds what CRI-O, unlike containerd, does not tell through CRI. Its flags win over its files.
func (r *Runtime) readCRIOConfig(root hostfs.Root) {
	values := map[string][]string{}
	files := []string{"etc/crio/crio.conf"}
	_ = fs.WalkDir(os.DirFS(string(root)), "etc/crio/crio.conf.d", func(file string, _ fs.DirEntry, _ error) error {
		files = append(files, file)
		return nil
	})
	for _, file := range files {
		content, _ := root.Read("/" + file) // each of them is optional
		for _, setting := range crioSetting().FindAllStringSubmatch(string(content), -1) {
			values[setting[1]] = nil
			for _, value := range crioValue().FindAllStringSubmatch(setting[2], -1) {
				if value[1] != "" {
					values[setting[1]] = append(values[setting[1]], value[1])
				}
			}
		}
	}
	for _, crio := range root.Processes("crio") {
		for _, flag := range crioFlag().FindAllStringSubmatch(strings.Join(crio.Args(), " "), -1) {
			values[flag[1]] = append(values[flag[1]], flag[2])
		}
	}
	joined := func(flag, key string) string {
		return cmp.Or(strings.Join(values[flag], ":"), strings.Join(values[key], ":"))
	}
	r.DefaultNetwork, r.ConfDir = joined("cni-default-network", "cni_default_network"), joined("cni-config-dir", "network_dir")
	r.BinDirs = filepath.SplitList(joined("cni-plugin-dir", "plugin_dirs"))
	if r.ConfDir != "" {
		r.ConfDir = filepath.Clean(r.ConfDir)
	}
}
