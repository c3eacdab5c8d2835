package bundle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/doctor"
	"nodegate/internal/doctor/redact"
	"nodegate/internal/fetch"
	"nodegate/internal/telemetry"
	"nodegate/internal/unit"
)

// Host is where the bundle's content comes from.
type Host struct {
	doctor.Host
	Version string
	// Status is the running agent's, and Doctor what that command finds.
	Status func() (s telemetry.Status, running bool)
	Doctor func(context.Context) telemetry.Status
	Config func() (config.Config, config.Sources, error)
	CNIDir func(context.Context) string
	// UnitFiles is unit.Files.
	UnitFiles func(ctx context.Context, name string) ([]string, error)
}

// maxFiles bounds the number of files in each directory of the archive, and maxSetting the size of a config file.
const maxFiles, maxSetting = 40, 64 << 10

func (h Host) sources() []source {
	runtime := unit.Runtime(h.RuntimeSocket)
	return []source{
		{"status", h.status}, {"doctor", h.doctor}, {"config", h.config}, {"host", h.describe}, {"network", network},
		{"CNI configs", h.cniConfigs},
		{"unit files", func(ctx context.Context) ([]file, error) {
			return h.units(ctx, unit.Kubelet, runtime, unit.Daemon)
		}},
		{"kubelet's log", h.log("kubelet", unit.Kubelet)}, {"the runtime's log", h.log("runtime", runtime)},
		{"the agent's log", h.log("nodegate", "*nodegate*")},
	}
}

func (h Host) status(context.Context) ([]file, error) {
	s, running := h.Status()
	if !running {
		return nil, errors.New("the daemon is not running; doctor.json has the checks and the history")
	}
	return reportOf("status", s, telemetry.Style.Status)
}

func (h Host) doctor(ctx context.Context) ([]file, error) {
	s := h.Doctor(ctx)
	files, err := reportOf("doctor", s, telemetry.Style.Diagnosis)
	history, historyErr := json.MarshalIndent(cleaned(s).History, "", "  ")
	return append(files, file{"history.json", string(history), report}), errors.Join(err, historyErr)
}

func reportOf(name string, s telemetry.Status, render func(telemetry.Style, telemetry.Status) string) ([]file, error) {
	s = cleaned(s)
	content, err := json.MarshalIndent(s, "", "  ")
	return []file{{name + ".json", string(content), report}, {name + ".txt", render(telemetry.Style{}, s), report}}, err
}

// cleaned is for messages that quote a plugin or a config.
func cleaned(s telemetry.Status) telemetry.Status {
	var secrets redact.Redactor
	clean := func(checks []check.Check) []check.Check {
		checks = slices.Clone(checks)
		for i := range checks {
			checks[i].Message = secrets.Text(checks[i].Message)
		}
		return checks
	}
	s.Summary, s.Checks, s.Causes, s.History = secrets.Text(s.Summary), clean(s.Checks), clean(s.Causes), slices.Clone(s.History)
	for i := range s.History {
		s.History[i].Message = secrets.Text(s.History[i].Message)
	}
	return s
}

func (h Host) config(context.Context) ([]file, error) {
	c, sources, err := h.Config()
	if err != nil {
		return nil, err
	}
	// Any argument, and any part of a URL but its server, may be a secret.
	addresses := []*string{&c.CNI.HealthURL, &c.ProviderID.MetadataURL}
	for i, own := range c.Checks {
		if own.Kind == config.URL {
			addresses = append(addresses, &c.Checks[i].Value)
		} else if args := own.Args(); own.Kind == config.Command && len(args) > 1 {
			c.Checks[i].Value = args[0] + " " + redact.Mark
		}
	}
	for _, address := range addresses {
		if server := fetch.Server(*address); server != *address {
			*address = server + "/" + redact.Mark
		}
	}
	merged, err := c.YAML(sources)
	return []file{{"config.yaml", merged, settings}}, err
}

func (h Host) describe(context.Context) ([]file, error) {
	kernel, _ := h.Root.Line("/proc/version") // what cannot be read stays blank
	release, _ := h.Root.Line("/etc/os-release")
	return []file{
		{"host.txt", strings.Join([]string{h.Version, kernel, release, ""}, "\n"), text},
		{"commands.txt", strings.Join(append(h.Commands, ""), "\n"), variables},
	}, nil
}

// cniConfigs lists the whole directory, and takes only the configs. CNIs keep kubeconfigs and keys beside them.
func (h Host) cniConfigs(ctx context.Context) (files []file, err error) {
	if h.Journal == nil {
		return nil, doctor.ErrOutOfSight
	}
	dir := h.CNIDir(ctx)
	entries, err := os.ReadDir(h.Root.Path(dir))
	var listing string
	var configs []string
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			listing += fs.FormatFileInfo(info) + "\n"
		}
		if slices.Contains([]string{".conf", ".conflist", ".json"}, path.Ext(entry.Name())) && !entry.IsDir() {
			configs = append(configs, path.Join(dir, entry.Name()))
		}
	}
	files, readErr := h.read("cni", configs, cniConfig)
	return append(files, file{"cni/listing.txt", dir + "\n" + listing, text}), errors.Join(err, readErr)
}

func (h Host) units(ctx context.Context, names ...string) (files []file, err error) {
	if h.Journal == nil {
		return nil, doctor.ErrOutOfSight
	}
	var paths []string
	for _, name := range names {
		own, listErr := h.UnitFiles(ctx, name)
		paths, err = append(paths, own...), cmp.Or(err, listErr)
	}
	slices.Sort(paths)
	files, readErr := h.read("units", slices.Compact(paths), variables)
	return files, errors.Join(err, readErr)
}

// read passes over a file that does not exist, as systemd does with most environment files.
func (h Host) read(dir string, paths []string, kind kind) (files []file, err error) {
	if len(paths) > maxFiles {
		paths, err = paths[:maxFiles], fmt.Errorf("only %d of %d files are kept", maxFiles, len(paths))
	}
	for _, name := range paths {
		switch content, readErr := h.Root.Read(name); {
		case readErr == nil && len(content) > maxSetting:
			err = errors.Join(err, fmt.Errorf("%s is too large", name))
		case readErr == nil:
			files = append(files, file{path.Join(dir, name), string(content), kind})
		case !errors.Is(readErr, fs.ErrNotExist):
			err = errors.Join(err, readErr)
		}
	}
	return files, err
}
