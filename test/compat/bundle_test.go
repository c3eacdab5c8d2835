package compat

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"nodegate/internal/config"
	"nodegate/internal/doctor/bundle"
	"nodegate/internal/telemetry"
	"nodegate/test/fixture"
)

// bundleFiles has the names in the archive of a host on which each source answers.
func bundleFiles(t *testing.T) (lines []string) {
	host := bundle.Host{
		Status:    func() (telemetry.Status, bool) { return telemetry.Status{}, true },
		Doctor:    func(context.Context) telemetry.Status { return telemetry.Status{} },
		Config:    func() (config.Config, config.Sources, error) { return config.Merge() },
		CNIDir:    func(context.Context) string { return "/etc/cni/net.d" },
		UnitFiles: func(context.Context, string) ([]string, error) { return []string{"/etc/default/kubelet"}, nil },
	}
	host.Root = fixture.Tree(t, map[string]string{"/etc/cni/net.d/10-a.conflist": "{}", "/etc/default/kubelet": ""})
	host.Journal = func(context.Context, ...string) ([]string, error) { return []string{`{"MESSAGE":"a line"}`}, nil }
	var compressed bytes.Buffer
	_, err := bundle.Write(t.Context(), &compressed, "top", host)
	must(t, err)

	plain, err := gzip.NewReader(&compressed)
	must(t, err)
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return lines
		}
		must(t, err)
		lines = append(lines, "bundle has "+strings.TrimPrefix(header.Name, "top/"))
	}
}
