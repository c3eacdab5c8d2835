//go:build long

package packaging

import (
	"strings"
	"testing"
)

func TestReleaseIsTheSameFromAnotherFolder(t *testing.T) {
	dist, again, elsewhere := t.TempDir(), t.TempDir(), t.TempDir()
	release := "make -s release VERSION=1.2.3 SOURCE_DATE_EPOCH=" + strings.TrimSpace(sh(t, repo, "git log -1 --format=%ct")) + " DIST="
	sh(t, repo, release+dist)
	sh(t, repo, "git ls-files -coz --exclude-standard | tar -c --null --ignore-failed-read -T - | (umask 077; tar -x --no-same-permissions -mC "+elsewhere+")")
	sh(t, elsewhere, "umask 077; TZ=Asia/Tokyo "+release+again)
	if sums := sh(t, again, "sha256sum --check "+dist+"/SHA256SUMS"); strings.Count(sums, ": OK") != 12 {
		t.Errorf("there are not six kinds of file for two architectures:\n%s", sums)
	}
	has(t, sh(t, dist, "cat nodegate_1.2.3_arm64.cdx.json"), `"bomFormat": "CycloneDX"`, "pkg:golang/k8s.io/client-go@v")
	has(t, sh(t, dist, "tar -tzf nodegate_1.2.3_darwin_arm64.tar.gz"), "nodegate\n")
}

func TestPlainBuildKnowsItsCommit(t *testing.T) {
	program := t.TempDir() + "/nodegate"
	has(t, sh(t, repo, "go build -o "+program+" ./cmd/agent; "+program+" version"), sh(t, repo, "git rev-parse HEAD")[:12])
}
