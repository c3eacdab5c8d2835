// Command image defines the images for Bottlerocket: the agent alone, or added to EKS Anywhere's kubeadm-bootstrap.
// It writes one OCI archive for each architecture, or pushes them all under one tag.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"nodegate/bottlerocket/ociimage"
)

// maxSize is a limit because Bottlerocket pulls the image at every boot.
const maxSize = 12_000_000

// product is one of the two images.
type product struct {
	name    string
	maxSize int
	build   func(arch string) (v1.Image, error)
}

func main() {
	version := flag.String("version", "devel", "the version to label the image with")
	out := flag.String("out", "dist", "the directory for the archives")
	push := flag.String("push", "", "a reference to push to, in place of writing archives")
	base := flag.String("eksa-base", "", "EKS Anywhere's kubeadm-bootstrap image, to which the agent is then added")
	config := flag.String("eksa-config", "", "the agent's config in that image")
	flag.Parse()
	p := product{"nodegate", maxSize, func(arch string) (v1.Image, error) { return alone(arch, *version) }}
	log.SetFlags(0)
	if *base != "" && *base == *push {
		log.Fatal("IMAGE has to differ from BASE, which would be overwritten")
	}
	if *base != "" {
		p = product{"kubeadm-bootstrap-nodegate", math.MaxInt, func(arch string) (v1.Image, error) { return addedTo(*base, arch, *config) }}
	}
	if err := p.publish(*version, *out, *push, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func binary(arch string) string { return "bin/linux-" + arch + "/nodegate" }

// alone is the static binary and nothing else.
func alone(arch, version string) (v1.Image, error) {
	return ociimage.Build(arch, map[string]string{"usr/bin/nodegate": binary(arch)}, v1.Config{
		Entrypoint: []string{"/usr/bin/nodegate"}, Env: []string{"PATH=/usr/bin"},
		Labels: map[string]string{
			"org.opencontainers.image.title": "nodegate", "org.opencontainers.image.version": version,
			"org.opencontainers.image.licenses": "Apache-2.0",
		},
	}, ociimage.Small)
}

func (p product) publish(version, out, push string, arches []string) error {
	var all []mutate.IndexAddendum
	for _, arch := range arches {
		image, err := p.build(arch)
		if err != nil {
			return err
		}
		entry := mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}}
		all = append(all, entry)
		if push != "" {
			continue
		}
		tag := strings.NewReplacer("+", "_", "~", "-").Replace(version)
		entry.Annotations = map[string]string{"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": "localhost/" + p.name + ":" + tag}
		if err := write(filepath.Join(out, fmt.Sprintf("%s_%s_%s.oci.tar", p.name, version, arch)), entry, p.maxSize); err != nil {
			return err
		}
	}
	if push == "" {
		return nil
	}
	ref, err := name.ParseReference(push, name.StrictValidation)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(ref, mutate.AppendManifests(empty.Index, all...), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	fmt.Println("pushed", push)
	return nil
}
