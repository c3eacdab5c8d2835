package lab

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const officialSite = "https://dl.k8s.io/release"

// fetchBinaries puts one version of Kubernetes into bin. conda-forge has none of those that are pinned under tools/.
func fetchBinaries(t T, version, bin string) {
	minor := strings.Split(version, ".")[1]
	module := "tools/kubernetes-1." + minor
	pins, _ := os.ReadFile(filepath.Join(RepoDir(t), module, "go.mod")) // absent for most versions
	pinned := strings.Contains(string(pins), "k8s.io/kubernetes v"+version+" ")
	_, err := exec.LookPath("micromamba")
	hasMicromamba := err == nil

	switch from := os.Getenv("LAB_KUBE_BIN"); {
	case from != "":
		copyBinaries(t, from, bin)
	case !pinned && hasMicromamba:
		prefix := bin + ".conda"
		run(t, exec.Command("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge",
			"kubernetes-server="+version, "kubernetes-node="+version, "kubernetes-client="+version))
		copyBinaries(t, filepath.Join(prefix, "bin"), bin)
		must(t, os.RemoveAll(prefix))
	case !pinned:
		must(t, downloadRelease(version, bin))
	default:
		if err := downloadRelease(version, bin); err != nil {
			t.Logf("building from %s, because the official release cannot be had: %v", module, err)
			const set = " -X k8s.io/component-base/version."
			goBuild(t, module, "tool", bin+"/", "-ldflags=-s -w"+set+"gitVersion=v"+version+set+"gitMajor=1"+set+"gitMinor="+minor)
		}
	}
}

func copyBinaries(t T, from, bin string) {
	for _, binary := range binaries {
		run(t, exec.Command("install", filepath.Join(from, binary), bin))
	}
}

func downloadRelease(version, bin string) error {
	for _, binary := range binaries {
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", officialSite, version, runtime.GOARCH, binary)
		if err := download(url, filepath.Join(bin, binary)); err != nil {
			return err
		}
	}
	return nil
}

// download saves url, if it matches the checksum that is published beside it.
func download(url, path string) error {
	want, err := get(url + ".sha256")
	if err != nil {
		return err
	}
	content, err := get(url)
	if err != nil {
		return err
	}
	if sum := sha256.Sum256(content); !strings.HasPrefix(string(want), hex.EncodeToString(sum[:])) {
		return fmt.Errorf("%s does not match its checksum", url)
	}
	return os.WriteFile(path, content, 0o755)
}

func get(url string) ([]byte, error) {
	resp, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
