package cni

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/containernetworking/cni/pkg/invoke"

	"nodegate/internal/check"
)

type pluginVersions struct {
	stamp     string
	supported []string
}

// checkBinaries checks that each plugin exists, runs, and supports the wanted version.
// In a container it only looks at the file.
func (v *Verifier) checkBinaries(ctx context.Context, user, wanted string, names, dirs []string) check.Check {
	wanted = cmp.Or(wanted, "0.1.0")
	for _, name := range names {
		path, err := v.runner.FindInPath(name, dirs)
		if v.excuses(err) {
			continue
		} else if err != nil {
			return check.Fail(check.CNIPluginMissing, "%s needs a plugin that is missing: %v", user, err)
		}
		if v.InContainer {
			if file, err := v.Root.Stat(path); err == nil && (file.Mode()&0o111 == 0 || file.Size() == 0) {
				return check.Fail(check.CNIPluginBroken, "%s, which %s needs, is empty or not executable", path, user)
			}
			continue
		}
		cached, now := v.versions[path], stamp(v.Root, path)
		if cached.stamp != now {
			info, err := invoke.GetVersionInfo(ctx, path, v.runner)
			if file, statErr := v.Root.Stat(path); statErr == nil && file.Mode()&0o111 != 0 && (notPermitted(err) || declinedVersion(err)) {
				v.unchecked = fmt.Errorf("%s: %w", path, err)
				continue
			} else if err != nil {
				return check.Fail(check.CNIPluginBroken, "%s, which %s needs, does not run: %v", path, user, err)
			}
			cached = pluginVersions{stamp: now, supported: info.SupportedVersions()}
			v.versions[path] = cached
		}
		if !slices.Contains(cached.supported, wanted) {
			return check.Fail(check.CNIVersionUnsupported, "%s asks for CNI %s, and %s supports %s",
				user, wanted, path, strings.Join(cached.supported, ", "))
		}
	}
	return check.Check{}
}
