package bottlerocket

import (
	"os"
	"path/filepath"
	"testing"

	"nodegate/internal/hostfs"
)

func TestSpaceAroundAProxySettingIsIgnored(t *testing.T) {
	host := hostfs.Root(t.TempDir())
	path := host.Path(proxyEnvFile)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("  HTTPS_PROXY=http://proxy:3128 \r\nNO_PROXY=localhost\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	env := (&Platform{Container: Container{Host: host}}).proxyEnv()
	if env["HTTPS_PROXY"] != "http://proxy:3128" || env["NO_PROXY"] != "localhost" {
		t.Errorf("got %q", env)
	}
}
