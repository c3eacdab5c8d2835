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
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eksaImageAddsToItsBase(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	base, gated := host+"/bootstrap:1", host+"/bootstrap:gated"
	stock := must(random.Image(100, 2))
	settings := must(stock.ConfigFile())
	settings.OS, settings.Architecture, settings.Config = "linux", "amd64", v1.Config{Cmd: []string{"/bottlerocket-bootstrap"}, Env: []string{"PATH=/bin", "A=b"}}
	if err := remote.Write(must(name.ParseReference(base)), must(mutate.ConfigFile(stock, settings))); err != nil {
		t.Fatal(err)
	}
	build := "DOCKER_CONFIG=" + t.TempDir() + " make -s eksa-image VERSION=1.2.3 DIST=" + t.TempDir()

	sh(t, repo, build+" BASE="+base+" IMAGE="+gated)
	image := must(remote.Image(must(name.ParseReference(gated))))
	got, layers := must(image.ConfigFile()).Config, must(image.Manifest()).Layers
	if !slices.Equal(got.Env, []string{"A=b", "PATH=/opt/nodegate/bin:/bin"}) || !slices.Equal(got.Cmd, settings.Config.Cmd) || got.Entrypoint != nil {
		t.Errorf("%+v", got)
	}
	if len(layers) != 3 || layers[1].Digest != must(stock.Manifest()).Layers[1].Digest || layers[2].MediaType != types.DockerLayer {
		t.Errorf("%+v", layers)
	}

	failing := filepath.Join(t.TempDir(), "fail.yaml")
	_ = os.WriteFile(failing, []byte("hold: {onTimeout: fail}"), 0o644)
	fixed := filepath.Join(t.TempDir(), "fixed.yaml")
	_ = os.WriteFile(fixed, []byte("providerID: {provider: static, value: 'a://b'}"), 0o644)
	for arguments, says := range map[string]string{
		"":                                    "set BASE",
		"BASE=" + gated:                       "has nodegate already",
		"BASE=" + base + " ARCHES=arm64":      "is not for arm64",
		"BASE=" + base + " CONFIG=" + failing: "hold.onTimeout cannot be fail",
		"BASE=" + base + " CONFIG=" + fixed:   "cannot be a fixed one",
		"BASE=" + base + " IMAGE=" + base:     "would be overwritten",
	} {
		cmd := exec.Command("sh", "-c", build+" "+arguments)
		cmd.Dir = repo
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), says) {
			t.Errorf("%s: %v: %s", arguments, err, out)
		}
	}
}
