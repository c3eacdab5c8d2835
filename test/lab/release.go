package lab

import (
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
