// Package packaging checks the built artifacts, without installing them.
package packaging

import (
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func need(t *testing.T, tool string) {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("%s is not installed", tool)
	}
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

const repo = "../.."

func TestArtifacts(t *testing.T) {
	dist, again := t.TempDir(), t.TempDir()
	sh(t, repo, "make -s packages image VERSION=1.2.3 DIST="+dist)

	t.Run("reproducible", func(t *testing.T) {
		sh(t, repo, "umask 077; TZ=Asia/Tokyo make -s packages image VERSION=1.2.3 DIST="+again+"; chmod -R go+rX bin")
		sums := sh(t, again, "sha256sum --check "+dist+"/SHA256SUMS")
		if got := strings.Count(sums, ": OK"); got != 8 {
			t.Errorf("%d artifacts, want four kinds for two architectures:\n%s", got, sums)
		}
	})
	t.Run("deb", func(t *testing.T) {
		need(t, "lintian")
		t.Log(sh(t, dist, "lintian --allow-root --fail-on error nodegate_1.2.3_amd64.deb"))
		if depends := strings.TrimSpace(sh(t, dist, "dpkg-deb -f nodegate_1.2.3_arm64.deb Depends")); depends != "" {
			t.Errorf("it depends on %s", depends)
		}
	})
	t.Run("rpm", func(t *testing.T) {
		need(t, "rpm")
		query := "rpm --dbpath " + t.TempDir() + " -qp nodegate-1.2.3-1.aarch64.rpm "
		has(t, sh(t, dist, query+`--qf '[%{FILEMODES:perms} %{FILEFLAGS:fflags} %{FILENAMES}\n]'`),
			"-rwxr-xr-x  /usr/bin/nodegate\n", "-rw-r--r-- cn /etc/nodegate/config.yaml\n", "/usr/lib/systemd/system/nodegate.service\n",
			"/usr/lib/systemd/system/kubelet.service.d/zzzz-nodegate.conf\n", "/usr/share/man/man8/nodegate.8.gz\n", "80-nodegate.preset\n",
			"/usr/share/nodegate/docs/runbook.md\n", "/usr/share/nodegate/config.schema.json\n")
		for tag, file := range map[string]string{"POSTIN": "post", "PREUN": "preun", "POSTUN": "postun"} {
			has(t, sh(t, dist, query+"--qf '%{"+tag+"}'"), strings.TrimSpace(sh(t, repo, "cat packaging/rpm/"+file)))
		}
	})
	t.Run("tar.gz", func(t *testing.T) {
		root := t.TempDir()
		install := "DESTDIR=$(realpath --relative-to . " + root + ") nodegate_1.2.3_amd64/install.sh"
		sh(t, dist, "tar -xzf nodegate_1.2.3_amd64.tar.gz; "+install+"; echo '# mine' >"+root+"/etc/nodegate/config.yaml; "+install)
		has(t, sh(t, root, "ls usr/bin usr/lib/systemd/system/kubelet.service.d; cat etc/nodegate/config.yaml"), "nodegate\n", "zzzz-nodegate.conf", "# mine")
		has(t, sh(t, root, "readlink etc/systemd/system/multi-user.target.wants/nodegate.service"), "/usr/lib/systemd/system/nodegate.service")
		const brokenLinks = `for page in *.md docs/*.md; do
			grep -oP '\]\(\K[^)#:]+(?=[)#])' $page | while read -r link; do [ -e "$(dirname $page)/$link" ] || echo "$page: $link"; done
		done`
		if broken := sh(t, root+"/usr/share/nodegate", brokenLinks); broken != "" {
			t.Errorf("links of the shipped manual lead nowhere:\n%s", broken)
		}
		sh(t, dist, install+" --uninstall")
		if left := sh(t, root, "find . ! -type d"); left != "./etc/nodegate/config.yaml\n" {
			t.Errorf("uninstalling left:\n%s", left)
		}
	})
	t.Run("push", func(t *testing.T) {
		server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
		defer server.Close()
		image := strings.TrimPrefix(server.URL, "http://") + "/nodegate:1.2.3"
		sh(t, repo, "DOCKER_CONFIG="+t.TempDir()+" make -s push VERSION=1.2.3 IMAGE="+image)
		ref, _ := name.ParseReference(image)
		index, err := remote.Index(ref)
		if err != nil {
			t.Fatal(err)
		}
		manifest, err := index.IndexManifest()
		if err != nil || len(manifest.Manifests) != 2 {
			t.Fatalf("%+v, %v", manifest, err)
		}
		for _, m := range manifest.Manifests {
			has(t, sh(t, dist, "tar -xOf nodegate_1.2.3_"+m.Platform.Architecture+".oci.tar index.json"), m.Digest.String())
		}
	})
	t.Run("eksa-image", eksaImageAddsToItsBase)
	t.Run("size", func(t *testing.T) {
		const limit = 19 << 20 // above this, the daemon may keep more than 27 MiB resident
		info, err := os.Stat(filepath.Join(repo, "bin/linux-amd64/nodegate"))
		if err != nil || info.Size() > limit {
			t.Errorf("the binary is over %d bytes: %+v, %v", limit, info, err)
		}
	})
}

func TestEachVersionSortsAfterTheLast(t *testing.T) {
	need(t, "dpkg")
	dir, last := t.TempDir(), "0.0.0+124.gce6b8ef"
	sh(t, repo, "cp --parents scripts/version.sh "+dir)
	const commit = "git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m change"
	heading := func(version string) string {
		return "printf '# Changelog\\n\\n## " + version + "\\n\\n## 0.0.9\\n' >CHANGELOG.md; " + commit
	}
	for _, step := range []struct{ change, want string }{
		{"git init -q; echo '*' >.git/info/exclude; " + heading("0.1.0"), "0.1.0~1.g"}, {commit, "0.1.0~2.g"}, {"git tag v0.1.0", "0.1.0\n"}, {commit, "0.1.0+3.g"}, {heading("0.2.0"), "0.2.0~4.g"},
	} {
		version := sh(t, dir, step.change+"; scripts/version.sh")
		has(t, version, step.want)
		sh(t, dir, "dpkg --compare-versions "+last+" lt "+version)
		last = strings.TrimSpace(version)
	}
	has(t, sh(t, dir, heading("0.3.0-rc.1")+"; ! scripts/version.sh 2>&1"), "has to be a version")
}

// Each of these would cost megabytes on every node.
func TestNoHeavyImports(t *testing.T) {
	banned := []string{
		"k8s.io/client-go/kubernetes", "k8s.io/client-go/informers", "k8s.io/client-go/discovery", "k8s.io/client-go/dynamic",
		"k8s.io/api/", "k8s.io/kubernetes", "k8s.io/kubelet", "sigs.k8s.io/controller-runtime", "go.etcd.io/",
		"github.com/aws/", "github.com/google/go-containerregistry", "go.opentelemetry.io/", "nodegate/test/",
	}
	deps := strings.Fields(sh(t, repo, "go list -deps ./cmd/agent"))
	if !slices.Contains(deps, "k8s.io/client-go/rest") {
		t.Fatalf("this is not the agent's list of imports: %v", deps)
	}
	for _, dep := range deps {
		if slices.ContainsFunc(banned, func(prefix string) bool { return strings.HasPrefix(dep, prefix) }) {
			t.Errorf("the agent imports %s", dep)
		}
	}
}

func TestTheDecisionDoesNoIO(t *testing.T) {
	for _, dep := range strings.Fields(sh(t, repo, `go list -f '{{join .Imports " "}}' ./internal/gate`)) {
		if !slices.Contains([]string{"cmp", "maps", "slices", "time", "nodegate/internal/check", "nodegate/internal/clock"}, dep) {
			t.Errorf("the decision imports %s", dep)
		}
	}
}
