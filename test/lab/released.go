package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Commit is a released commit of this project.
type Commit string

// The releases that hosts can be upgraded from.
const (
	FirstRelease  Commit = "4bf7f0d"
	SecondRelease Commit = "ce6b8ef"
)

// Format is a kind of package, named as in the Makefile's FORMATS.
type Format string

// The formats.
const (
	Deb     Format = "deb"
	RPM     Format = "rpm"
	Tarball Format = "tar.gz"
)

// installCommand installs a package, or upgrades to it. It keeps a config that is already there.
func (f Format) installCommand(file string) string {
	switch f {
	case RPM:
		return "rpm -U " + file
	case Tarball:
		return `dir=$(mktemp -d); tar -C "$dir" --strip-components 1 -xzf ` + file + `; "$dir/install.sh"; rm -r "$dir"`
	default:
		return "dpkg --force-confold -i " + file
	}
}

// releasedPackage builds a release from the project's own history, and returns the package's path on a host.
func (l *Lab) releasedPackage(commit Commit, format Format) string {
	t := l.T
	t.Helper()
	name := "nodegate-" + string(commit) + "." + string(format)
	dir := cached(t, name, func(dir string) {
		const script = `mkdir "$2/source"; git -c safe.directory='*' -C "$0" archive -o "$2/source.tar" "$1" ||
			{ echo "This needs a clone with its history: git fetch --unshallow"; exit 1; }
			tar -C "$2/source" -xf "$2/source.tar"
			make -s -C "$2/source" packages VERSION=0.9.0 DIST=dist ARCHES="$3" FORMATS="$4"
			mv "$2"/source/dist/*."$4" "$2/package"; rm -r "$2"/source*`
		run(t, exec.Command("sh", "-ec", script, RepoDir(t), string(commit), dir, runtime.GOARCH, string(format)))
	})
	if err := os.Link(filepath.Join(dir, "package"), l.Shared(name)); !os.IsExist(err) {
		must(t, err)
	}
	return "/shared/" + name
}

func (l *Lab) todaysPackage(format Format) string {
	return l.Artifact("packages", "1.0.0", "."+string(format))
}

// InstallReleasedAgent is InstallAgent with a released package.
func (h *Host) InstallReleasedAgent(commit Commit, format Format, config ...string) {
	h.T.Helper()
	if WithoutAgent {
		return
	}
	h.lab.todaysPackage(format) // built now, so that the build does not use up a hold's time
	h.Configure(config...)
	h.Run(format.installCommand(h.lab.releasedPackage(commit, format)))
	if format == RPM { // an rpm starts nothing, and may set the config aside
		h.Configure(config...)
		h.Run("systemctl start nodegate")
	}
}

// UpgradeAgent installs today's package over whichever is there.
func (h *Host) UpgradeAgent(format Format) {
	h.T.Helper()
	if !WithoutAgent {
		h.Run(format.installCommand(h.lab.todaysPackage(format)))
	}
}
