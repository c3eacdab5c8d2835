package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"nodegate/bottlerocket/ociimage"
)

// write saves one image as a tar of an OCI layout.
func write(path string, entry mutate.IndexAddendum, maxSize int) error {
	dir, err := os.MkdirTemp("", "nodegate-image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, entry)); err != nil {
		return err
	}
	files := map[string]string{}
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			files[name] = filepath.Join(dir, name)
		}
		return err
	}); err != nil {
		return err
	}
	content, err := ociimage.Archive(files)
	if err != nil {
		return err
	}
	if len(content) > maxSize {
		return fmt.Errorf("%s would be %d bytes, and the limit is %d", path, len(content), maxSize)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	fmt.Printf("%s: %.1f MB\n", path, float64(len(content))/1e6)
	return os.WriteFile(path, content, 0o644)
}
