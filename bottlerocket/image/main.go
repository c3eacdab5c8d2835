// Command image defines the Bottlerocket image: the static binary and nothing else.
// It writes one OCI archive for each architecture, or pushes them all under one tag.
package main

import (
	"flag"
	"fmt"
	"log"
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

func main() {
	version := flag.String("version", "devel", "the version to label the image with")
	out := flag.String("out", "dist", "the directory for the archives")
	push := flag.String("push", "", "a reference to push to, in place of writing archives")
	flag.Parse()
	if err := run(*version, *out, *push, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(version, out, push string, arches []string) error {
	var all []mutate.IndexAddendum
	for _, arch := range arches {
		image, err := ociimage.Build(arch, map[string]string{"usr/bin/nodegate": "bin/linux-" + arch + "/nodegate"}, v1.Config{
			Entrypoint: []string{"/usr/bin/nodegate"}, Env: []string{"PATH=/usr/bin"},
			Labels: map[string]string{
				"org.opencontainers.image.title": "nodegate", "org.opencontainers.image.version": version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		}, ociimage.Small)
		if err != nil {
			return err
		}
		entry := mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}}
		all = append(all, entry)
		if push != "" {
			continue
		}
		tag := strings.NewReplacer("+", "_", "~", "-").Replace(version)
		entry.Annotations = map[string]string{"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": "localhost/nodegate:" + tag}
		if err := write(filepath.Join(out, fmt.Sprintf("nodegate_%s_%s.oci.tar", version, arch)), entry); err != nil {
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
	return remote.WriteIndex(ref, mutate.AppendManifests(empty.Index, all...), remote.WithAuthFromKeychain(authn.DefaultKeychain))
}
