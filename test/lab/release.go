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
	"regexp"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"nodegate/bottlerocket/ociimage"
)

const (
	defaultVersion = "1.34.3"
	etcdVersion    = "3.6.17" // as in tools/go.mod
	officialSite   = "https://dl.k8s.io/release"
	// PodImage holds busybox, at /bin/busybox.
	PodImage = "lab.invalid/pause:lab"
)

var (
	controlPlane = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
	binaries     = append([]string{"kubelet", "kubeadm", "kubectl"}, controlPlane...)
)

// release builds the folder that hosts see as /lab: one Kubernetes version's binaries and images.
func release(t T, version, rootfs string) string {
	return cached(t, "kubernetes-"+version, func(dir string) {
		bin := filepath.Join(dir, "bin")
		must(t, os.Mkdir(bin, 0o755))
		fetchBinaries(t, version, bin)
		got := run(t, exec.Command(filepath.Join(bin, "kubeadm"), "version", "-o", "short"))
		if !strings.HasPrefix(got, "v"+version) {
			t.Fatalf("the binaries are %s, not v%s: set LAB_KUBE_VERSION to match them", got, version)
		}

		images := filepath.Join(dir, "images")
		must(t, os.Mkdir(images, 0o755))
		pack(t, images, "pause", "lab", map[string]string{"bin/busybox": filepath.Join(rootfs, "bin/busybox")},
			"/bin/busybox", "sleep", "2147483647")
		pack(t, images, "etcd", etcdVersion+"-0", map[string]string{"usr/local/bin/etcd": etcdBinary(t)})
		for _, component := range controlPlane {
			content := libraries(filepath.Join(bin, component))
			content["usr/local/bin/"+component] = filepath.Join(bin, component)
			pack(t, images, component, "v"+version, content)
		}
	})
}

func fetchBinaries(t T, version, bin string) {
	from := os.Getenv("LAB_KUBE_BIN")
	if _, err := exec.LookPath("micromamba"); from == "" && err == nil {
		prefix := bin + ".conda"
		defer func() { must(t, os.RemoveAll(prefix)) }()
		run(t, exec.Command("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge",
			"kubernetes-server="+version, "kubernetes-node="+version, "kubernetes-client="+version))
		from = filepath.Join(prefix, "bin")
	}
	for _, binary := range binaries {
		if from != "" {
			run(t, exec.Command("install", filepath.Join(from, binary), bin))
			continue
		}
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", officialSite, version, runtime.GOARCH, binary)
		must(t, download(url, filepath.Join(bin, binary)))
	}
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

// libraries lists what a binary needs at run time. A static PIE still names the loader.
func libraries(binary string) map[string]string {
	listing, _ := exec.Command("ldd", binary).Output() // fails for a static binary
	found := map[string]string{}
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(listing), -1) {
		found[match[1][1:]] = match[1]
	}
	loaders, _ := filepath.Glob("/lib*/ld-linux-*.so.?")
	for _, loader := range loaders {
		found[loader[1:]] = loader
	}
	return found
}

func pack(t T, dir, repository, tag string, content map[string]string, entrypoint ...string) {
	config := v1.Config{Entrypoint: entrypoint, Env: []string{"PATH=/usr/local/bin:/bin"}}
	image := value(ociimage.Build(runtime.GOARCH, content, config, ociimage.Fast))(t)
	ref := value(name.NewTag("lab.invalid/" + repository + ":" + tag))(t)
	must(t, tarball.WriteToFile(filepath.Join(dir, repository+".tar"), ref, image))
}
