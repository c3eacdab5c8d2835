package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// releasedCommit is the oldest release that hosts can be upgraded from.
const releasedCommit = "4bf7f0d"

// ReleasedDeb is the package of that release, built from the project's own history.
func (l *Lab) ReleasedDeb() string {
	t := l.T
	t.Helper()
	dir := cached(t, "nodegate-"+releasedCommit, func(dir string) {
		const script = `mkdir "$2/source"; git -c safe.directory='*' -C "$0" archive -o "$2/source.tar" "$1" ||
			{ echo "This needs a clone with its history: git fetch --unshallow"; exit 1; }
			tar -C "$2/source" -xf "$2/source.tar"
			make -s -C "$2/source" packages VERSION=0.9.0 FORMATS=deb ARCHES="$3"
			mv "$2"/source/dist/*.deb "$2/released.deb"; rm -r "$2"/source*`
		run(t, exec.Command("sh", "-ec", script, RepoDir(t), releasedCommit, dir, runtime.GOARCH))
	})
	if err := os.Link(filepath.Join(dir, "released.deb"), l.Shared("released.deb")); !os.IsExist(err) {
		must(t, err)
	}
	return "/shared/released.deb"
}

// InstallReleasedAgent is InstallAgent with the released package.
func (h *Host) InstallReleasedAgent(config ...string) {
	h.T.Helper()
	h.install(h.lab.ReleasedDeb, config)
}

// UpgradeAgent installs today's package over whichever is there.
func (h *Host) UpgradeAgent() {
	h.T.Helper()
	if !WithoutAgent {
		h.Run("dpkg --force-confold -i " + h.lab.Deb())
	}
}
