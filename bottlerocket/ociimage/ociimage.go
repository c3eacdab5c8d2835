// Package ociimage builds reproducible container images from local files.
package ociimage

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Compression levels for Build.
const (
	Fast  = gzip.NoCompression
	Small = gzip.BestCompression
)

// Build makes a Linux image. files maps a path in the image to the local file that goes there.
// Nothing in it depends on the clock, the user or the umask.
func Build(arch string, files map[string]string, config v1.Config, compression int) (v1.Image, error) {
	content, err := Archive(files)
	if err != nil {
		return nil, err
	}
	layer, err := Layer(content, types.OCILayer, compression)
	if err != nil {
		return nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// Layer makes a layer of a tar.
func Layer(content []byte, kind types.MediaType, compression int) (v1.Layer, error) {
	return tarball.LayerFromOpener(
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
		tarball.WithMediaType(kind), tarball.WithCompressionLevel(compression), tarball.WithCompressedCaching)
}

// Link is a symbolic link.
type Link struct{ Name, Target string }

// Archive is a reproducible tar of local files, by their names in it.
func Archive(files map[string]string, links ...Link) ([]byte, error) {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, err := os.ReadFile(files[name])
		if err != nil {
			return nil, err
		}
		if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(content); err != nil {
			return nil, err
		}
	}
	for _, link := range links {
		if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link.Name, Linkname: link.Target, Mode: 0o777}); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return buffer.Bytes(), err
}
