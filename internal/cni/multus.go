package cni

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/containernetworking/cni/libcni"
)

// maxDelegation stops a Multus config that leads back to itself.
const maxDelegation = 2

// delegatesOf returns the networks that Multus gives every pod. A network that is defined in the cluster cannot be seen
// from here.
func (v *Verifier) delegatesOf(s pluginSettings) (lists []*libcni.NetworkConfigList, err error) {
	if s.Type != "multus" && s.Type != "multus-shim" {
		return nil, nil
	}
	if s.ClusterNetwork != "" {
		return v.clusterNetwork(s.ClusterNetwork)
	}
	if len(s.Delegates) == 0 {
		v.unknown = append(v.unknown, "Multus's default network")
	}
	for _, delegate := range s.Delegates {
		list, err := libcni.NetworkConfFromBytes(delegate)
		if err != nil || len(list.Plugins) == 0 {
			list, err = parseSingle(delegate)
		}
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	return lists, nil
}

// clusterNetwork reads a file, or the first config in a directory. The name is as Multus's daemon sees it, in its pod.
func (v *Verifier) clusterNetwork(name string) ([]*libcni.NetworkConfigList, error) {
	path := name
	for _, mount := range []struct{ pod, host string }{{"/host/", "/"}, {"/hostroot/", "/"}, {"/host/etc/cni/net.d/", v.confDir()}} {
		if rest, inside := strings.CutPrefix(name+"/", mount.pod); inside && !v.Root.Exists(name) {
			path = filepath.Join(mount.host, rest)
		}
	}
	if files := configFiles(v.Root, path); len(files) > 0 {
		path = files[0]
	}
	list, err := parse(v.Root, path, false)
	if notHere := errors.Is(err, fs.ErrNotExist) && !v.Root.Exists(filepath.Dir(path)); !filepath.IsAbs(name) || notHere {
		v.unknown = append(v.unknown, "Multus's network "+name)
		return nil, nil
	}
	return []*libcni.NetworkConfigList{list}, err
}
