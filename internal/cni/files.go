package cni

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"

	"nodegate/internal/cni/latch"
	"nodegate/internal/hostfs"
)

// DefaultConfDir is where containerd and CRI-O look unless told otherwise.
const DefaultConfDir = "/etc/cni/net.d"

// configFiles lists the files that a runtime considers, in the order in which it does. The latch is left out.
func configFiles(root hostfs.Root, dir string) []string {
	entries, _ := os.ReadDir(root.Path(dir)) // a missing directory holds no config
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name() != latch.Name && slices.Contains([]string{".conf", ".conflist", ".json"}, filepath.Ext(entry.Name())) {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// Snapshot changes whenever a config does, and is empty if there is none. It is quick, so that
// a new config can be acted on before it has been verified.
func Snapshot(root hostfs.Root, dir string) string {
	var snapshot strings.Builder
	for _, file := range configFiles(root, dir) {
		snapshot.WriteString(stamp(root, file))
	}
	return snapshot.String()
}

func stamp(root hostfs.Root, file string) string {
	info, err := root.Stat(file)
	if err != nil {
		return file + "\n"
	}
	return fmt.Sprintln(file, info.Size(), info.Mode(), info.ModTime().UnixNano())
}

// parse reads a config as both runtimes do: by its extension.
func parse(root hostfs.Root, file string, ignoreCNIVersions bool) (*libcni.NetworkConfigList, error) {
	content, err := root.Read(file)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(file) != ".conflist" {
		return parseSingle(content)
	}
	if ignoreCNIVersions {
		content = bytes.ReplaceAll(content, []byte(`"cniVersions"`), []byte(`"ignoredVersions"`))
	}
	list, err := libcni.NetworkConfFromBytes(content)
	if err != nil {
		return nil, err
	}
	// Since CNI 1.1, plugins may stand in a directory named after the network. Older runtimes ignore it, so it counts
	// only where they could not load the config at all.
	if len(list.Plugins) == 0 && !list.LoadOnlyInlinedPlugins {
		more, err := libcni.NetworkPluginConfsFromFiles(root.Path(filepath.Dir(file)), list.Name)
		if err != nil {
			return nil, err
		}
		list.Plugins = append(list.Plugins, more...)
	}
	if len(list.Plugins) == 0 {
		return nil, errors.New("it lists no plugins")
	}
	return list, nil
}

func parseSingle(content []byte) (*libcni.NetworkConfigList, error) {
	single, err := libcni.NetworkPluginConfFromBytes(content)
	if err != nil {
		return nil, err
	}
	return libcni.ConfListFromConf(single) //nolint:staticcheck // the runtimes still call it
}

const leftoverSuffix = ".nodegate-leftover"

// asideName is a name that no runtime loads, and that no file which was set aside earlier has.
func asideName(root hostfs.Root, file string) string {
	name := file + leftoverSuffix
	for n := 2; root.Exists(name); n++ {
		name = fmt.Sprintf("%s%s-%d", file, leftoverSuffix, n)
	}
	return name
}

// MoveLeftovers renames every config so that no runtime loads it, and returns the new names.
func MoveLeftovers(root hostfs.Root, dir string) (moved []string, err error) {
	for _, file := range configFiles(root, dir) {
		to := asideName(root, file)
		if err := os.Rename(root.Entry(file), root.Entry(to)); err != nil {
			return moved, err
		}
		moved = append(moved, to)
	}
	return moved, nil
}
