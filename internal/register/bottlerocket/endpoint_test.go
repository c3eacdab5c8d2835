package bottlerocket

import (
	"testing"

	"nodegate/test/fixture"
)

func TestSpaceAroundAProxySettingIsIgnored(t *testing.T) {
	host := fixture.Tree(t, map[string]string{proxyEnvFile: " HTTPS_PROXY=http://proxy:3128 \r\nNO_PROXY=localhost\n"})
	env := (&Platform{Container: Container{Host: host}}).proxyEnv()
	if env["HTTPS_PROXY"] != "http://proxy:3128" || env["NO_PROXY"] != "localhost" {
		t.Errorf("got %q", env)
	}
}
