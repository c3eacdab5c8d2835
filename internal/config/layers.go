package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"nodegate/internal/hostfs"
	"nodegate/internal/lazy"
)

// JoinPath is where a join's bootstrap data puts settings of its own.
const JoinPath = "/run/kubeadm/nodegate.yaml"

// Layer is one file's share of the settings.
type Layer struct {
	Name    string
	Content []byte
}

// Sources names the layer that gave each key its value. A key that has its default is absent.
type Sources map[string]string

// DropInDir is config.d for config.yaml.
func DropInDir(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) + ".d" }

// DropIns lists the files with that ending in a config's drop-in directory, in the order of their names.
func DropIns(path, ending string) (files []string, err error) {
	entries, err := os.ReadDir(DropInDir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ending) && name[0] != '.' { // editors leave hidden files
			files = append(files, filepath.Join(DropInDir(path), name))
		}
	}
	return files, err
}

// ReadLayers reads the files, and skips any file that does not exist.
func ReadLayers(files ...string) (layers []Layer, err error) {
	for _, file := range files {
		switch content, readErr := hostfs.Read(file); {
		case readErr == nil:
			layers = append(layers, Layer{file, content})
		case !errors.Is(readErr, fs.ErrNotExist):
			err = errors.Join(err, readErr)
		}
	}
	return layers, err
}

const enabledKey = "clusterAPI.enabled"

var (
	mentionsEnabled = lazy.Regexp(`(?mi)^[^#\n]*enabled`)
	plainlyEnabled  = lazy.Regexp(`(?i)enabled["']?: *["']?(true|yes|on)\b`)
	// mentionsMode finds how hold.mode begins in a file that may not parse.
	mentionsMode = lazy.Regexp(`(?mi)^[^#\n]*mode[^a-z#\n]?:[^a-z#\n]*(obs|enf|null)`)
)

// Merge lets each layer override the earlier layers, key by key. Its error names each faulty key, with its file and line.
// With an error it returns the defaults, plus the clusterAPI keys that it could read, which say where to report the error.
func Merge(layers ...Layer) (Config, Sources, error) {
	values, checks, sources := map[string]string{}, map[string]string{}, Sources{}
	var faults []error
	var names []string
	for _, layer := range layers {
		given, err := parse(layer)
		faults, names = append(faults, err), append(names, layer.Name)
		if err != nil && given.values[enabledKey] == "" && mentionsEnabled().Match(plainlyEnabled().ReplaceAll(layer.Content, nil)) {
			values[enabledKey] = "false" // a typo must not undo an opt-out
		}
		given.dropReplaced(values, sources)
		if given.noChecks {
			clear(checks)
		}
		maps.Copy(checks, given.checks)
		for key, value := range given.values {
			values[key], sources[key] = value, layer.Name
			if value == "" {
				delete(sources, key)
			}
		}
	}
	c := Default()
	c.Checks = newChecks(checks)
	for key, place := range c.keys() {
		if values[key] != "" {
			faults = append(faults, place.set(values[key]))
		}
	}
	c.NamesProvider = values["providerID.provider"] != ""
	err := cmp.Or(errors.Join(faults...), validateChecks(c.Checks, checks))
	if conflict := c.validate(); err == nil && conflict != nil {
		err = fmt.Errorf("%s: %w", strings.Join(names, " with "), conflict)
	}
	if err != nil {
		fallback := Default()
		fallback.ClusterAPI = c.ClusterAPI
		return fallback, nil, err
	}
	return c, sources, nil
}

// IntendedMode is the last hold.mode in layers that do not load. It is empty if no layer names a mode.
func IntendedMode(layers []Layer) (mode string) {
	for _, layer := range layers {
		for _, match := range mentionsMode().FindAllSubmatch(layer.Content, -1) {
			mode = ModeEnforce
			if strings.EqualFold(string(match[1]), "obs") {
				mode = ModeObserve
			}
		}
	}
	return mode
}

// Parse reads a config that is one file, of YAML or JSON.
func Parse(name string, content []byte) (Config, error) {
	c, _, err := Merge(Layer{name, content})
	return c, err
}
