package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"nodegate/bottlerocket/ociimage"
	"nodegate/internal/config"
	"nodegate/internal/providerid/provider"
)

// defaultPath is containerd's, for an image that sets none.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

const startUpTimeout = 10 * time.Minute

// addedTo is the base with one more layer, and with the agent as the first apiclient on its PATH.
func addedTo(base, arch, configFile string) (v1.Image, error) {
	content, err := addedFiles(arch, configFile)
	if err != nil {
		return nil, err
	}
	image, settings, err := pull(base, arch)
	if err != nil {
		return nil, fmt.Errorf("BASE: %w", err)
	}
	if !strings.Contains(fmt.Sprint(settings.Entrypoint, settings.Cmd), "bottlerocket-bootstrap") {
		log.Printf("warning: %s does not run bottlerocket-bootstrap, so it may not be the kubeadm-bootstrap image", base)
	}
	var path string
	settings.Env = slices.DeleteFunc(settings.Env, func(variable string) bool {
		value, isPath := strings.CutPrefix(variable, "PATH=")
		if isPath {
			path = value
		}
		return isPath
	})
	if strings.Contains(path, config.EKSABin) {
		return nil, fmt.Errorf("%s has nodegate already; name EKS Anywhere's own image", base)
	}
	settings.Env = append(settings.Env, "PATH="+config.EKSABin+":"+cmp.Or(path, defaultPath))

	kind := types.OCILayer
	if format, _ := image.MediaType(); format == types.DockerManifestSchema2 {
		kind = types.DockerLayer
	}
	layer, err := ociimage.Layer(content, kind, ociimage.Small)
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		return nil, err
	}
	return mutate.Config(image, settings)
}

func pull(base, arch string) (v1.Image, v1.Config, error) {
	ref, err := name.ParseReference(base, name.StrictValidation)
	if err != nil {
		return nil, v1.Config{}, err
	}
	image, err := remote.Image(ref, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return nil, v1.Config{}, err
	}
	file, err := image.ConfigFile()
	if err != nil {
		return nil, v1.Config{}, err
	}
	if file.Architecture != arch {
		return nil, v1.Config{}, fmt.Errorf("%s is not for %s; add ARCHES=%s", base, arch, file.Architecture)
	}
	return image, file.Config, nil
}

func addedFiles(arch, configFile string) ([]byte, error) {
	bin := strings.TrimPrefix(config.EKSABin, "/")
	files := map[string]string{bin + "/nodegate": binary(arch)}
	if configFile != "" {
		if err := checkConfig(configFile); err != nil {
			return nil, err
		}
		files[strings.TrimPrefix(config.EKSAPath, "/")] = configFile
	}
	return ociimage.Archive(files, ociimage.Link{Name: bin + "/apiclient", Target: "nodegate"})
}

func checkConfig(file string) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	c, err := config.Parse(file, content)
	switch id := c.ProviderID; {
	case err != nil:
		return err
	case c.Hold.OnTimeout == config.OnTimeoutFail:
		return errors.New(file + ": hold.onTimeout cannot be fail on EKS Anywhere, which does not try a join again")
	case (id.Value != "" || (id.Name != provider.None && id.Name != provider.Auto)) && id.File == "" && !id.Intrinsic():
		return errors.New(file + ": every machine has this config, so its providerID cannot be a fixed one")
	case c.Hold.Timeout >= startUpTimeout:
		log.Printf("warning: %s: by default EKS Anywhere replaces a machine after %s, which is before hold.timeout", file, startUpTimeout)
	}
	return nil
}
