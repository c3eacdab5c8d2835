package byoh

import (
	"strings"
	"testing"

	"nodegate/internal/config"
	"nodegate/test/fixture"
)

func TestHostAgentIsFoundUnderAnyUser(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"/root/.byoh/config exists":     {"/root/.byoh/config": ""},
		"/home/ldap/.byoh/config":       {"/home/ldap/.byoh/config": ""},
		"/srv/ops/.byoh/config":         {"/etc/passwd": "ops:x:7:7::/srv/ops:/bin/sh\n", "/srv/ops/.byoh/config": ""},
		"its host agent is running":     {"/proc/7/comm": "byoh-hostagent-\n"},
		"host agent is running":         {"/proc/7/comm": "pf9-byoh-hostag\n"},
		"no BYOH host agent runs":       {"/proc/7/comm": "byoh-hostagent\n", "/proc/7/status": "NSpid:\t7\t1\n"},
		"no BYOH host agent runs, and ": {"/proc/7/comm": "kubelet\n", "/home/me/.kube/config": ""},
	} {
		why, found := new(HostAgent).Evident(fixture.Tree(t, files), config.ClusterAPI{})
		if !strings.Contains(why, want) || found == strings.HasPrefix(want, "no ") {
			t.Errorf("%v: %v, because %s", files, found, why)
		}
	}
}
