package check

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAnyTextStaysOneWordOfACommand(t *testing.T) {
	for _, text := range []string{
		"plain", "", "two  spaces", "it's", `05-x'$(echo ran)'`, "`echo ran`", `"\`, "a\nb", "-%s\t", "*", "~", "#x", "a;b", "caf\u00e9", "\u00a0\u202e", "\xff", "\x1b[2J",
	} {
		remedy := Fail(CNIConfigInvalid, "").Advise("For %s, run `printf %%s. %[1]s`.", text).Remedy
		parts := strings.Split(remedy, "`")
		if len(parts) != 3 {
			t.Errorf("%q: the remedy is %s", text, remedy)
			continue
		}
		if out, err := exec.Command("sh", "-c", parts[1]).Output(); err != nil || string(out) != text+"." {
			t.Errorf("%q: %s printed %q, %v", text, parts[1], out, err)
		}
	}
}

func TestCommandIsNeverCutShort(t *testing.T) {
	fixed := Fail(CNIConfigInvalid, "")
	if got := fixed.Advise("Run `rm -r /var/%s`.", strings.Repeat("x", 2*maxRemedy)); got != fixed {
		t.Error(got.Remedy)
	}
}

func TestNodesNameIsQuoted(t *testing.T) {
	if got := NewSet(Fail(IDConflict, "")).For(Kubeadm, "a;reboot")[0].Remedy; !strings.Contains(got, "kubectl delete node 'a;reboot'") {
		t.Error(got)
	}
}

func TestPasswordWithASlashIsLeftOut(t *testing.T) {
	if got := Fail(ConfigInvalid, "%q is not allowed", "http://svc:Zm9v/SECRET@proxy:3128").Message; strings.Contains(got, "SECRET") {
		t.Error(got)
	}
}

func TestImagesDigestIsNoPassword(t *testing.T) {
	const image = "https://registry.example.com:5000/v2/pause@sha256:abc"
	if got := Fail(SandboxFailing, image).Message; got != image {
		t.Error(got)
	}
}
