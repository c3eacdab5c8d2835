package lab

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"nodegate/test/settingsapi"
)

// Bottlerocket is a host made to look like that OS: a stand-in for its API, and its boot order and mounts.
// containerd, kubelet and the agent's image are real.
type Bottlerocket struct {
	*Host
	unit string
}

const bottlerocketDir = "/var/lib/bottlerocket/"

// AsBottlerocket turns a bare host into one at its first boot, before any of Bottlerocket's services has started.
// userData is TOML. more is applied over it; the endpoint, CA and token are this cluster's.
func (c *Cluster) AsBottlerocket(h *Host, userData string, more map[string]string) *Bottlerocket {
	t := h.T
	t.Helper()
	h.Run("systemctl stop containerd; ln -s /lab/bin/kubelet /usr/bin/kubelet; mkdir -p /etc/kubernetes/static-pods")
	run(t, exec.Command("cp", "-r", filepath.Join(c.dir, "files/bottlerocket")+"/.", h.Path("/")))

	var document map[string]any
	must(t, toml.Unmarshal([]byte(userData), &document))
	settings := settingsapi.Settings{}
	settingsapi.Flatten("settings", value(json.Marshal(document["settings"]))(t), settings)
	ca := value(os.ReadFile(c.First.Path("/etc/kubernetes/pki/ca.crt")))(t)
	texts := map[string]string{
		"kubernetes.api-server": "https://" + c.Endpoint, "kubernetes.cluster-certificate": base64.StdEncoding.EncodeToString(ca),
		"kubernetes.bootstrap-token": Token, "kubernetes.authentication-mode": "tls", "network.hostname": h.Name,
	}
	maps.Copy(texts, more)
	for key, text := range texts {
		if settings["settings."+key] = json.RawMessage(text); text != "true" && text != "false" {
			settings["settings."+key] = value(json.Marshal(text))(t)
		}
	}
	if WithoutAgent {
		delete(settings, "settings.kubernetes.standalone-mode")
	}
	for key, content := range settings {
		h.Write(bottlerocketDir+"datastore/"+key, string(content))
	}

	kind, b := "host-containers", &Bottlerocket{Host: h, unit: "host-container"}
	if settings.Text("bootstrap-containers.nodegate.source") != "" {
		kind, b.unit = "bootstrap-containers", "bootstrap-container"
	}
	config := value(base64.StdEncoding.DecodeString(settings.Text(kind + ".nodegate.user-data")))(t)
	h.Write("/local/"+kind+"/nodegate/user-data", string(config))
	if settings.Text(kind+".nodegate.superpowered") == "true" {
		h.Write("/local/"+kind+"/nodegate.superpowered", "")
	}
	h.Write(bottlerocketDir+"calls", "")
	h.Run("systemctl daemon-reload; systemctl enable apiserver kubelet; systemctl start apiserver host-containerd")
	if !WithoutAgent {
		h.Run(hostCtr + "images import " + c.Artifact("image", "1.0.0", ".tar") + "; systemctl enable " + b.unit)
		// So that a scenario asks for the status as it does on any other host.
		h.Write("/usr/local/bin/nodegate", "#!/bin/sh\nexec "+hostCtr+`task exec --exec-id "ask$$" nodegate nodegate "$@"`+"\n")
		h.Run("chmod +x /usr/local/bin/nodegate")
	}
	return b
}

const hostCtr = "ctr -a /run/host-containerd/containerd.sock "

// Start goes on with the boot, and does not wait for it.
func (b *Bottlerocket) Start() {
	b.T.Helper()
	if !WithoutAgent {
		b.Run("systemctl start --no-block " + b.unit)
	}
	b.Run("systemctl start --no-block containerd kubelet")
}

// Console is what the agent's container has printed.
func (b *Bottlerocket) Console() string { return b.Journal(b.unit) }

// Calls counts the lines of the API's log that begin with prefix, such as "POST /tx/commit" or "killed".
func (b *Bottlerocket) Calls(prefix string) int {
	return strings.Count("\n"+b.Run("cat "+bottlerocketDir+"calls"), "\n"+prefix)
}

// KillAt has the API kill its caller at each of these moments, in turn.
func (b *Bottlerocket) KillAt(moments ...string) {
	b.Write(bottlerocketDir+"kills", strings.Join(moments, "\n")+"\n")
}

// FailApplies makes each apply fail unseen, until fix is called.
func (b *Bottlerocket) FailApplies() (fix func()) {
	b.Write(bottlerocketDir+"fail-apply", "")
	return func() { b.Run("rm " + bottlerocketDir + "fail-apply") }
}

// Setting is a live setting, in JSON.
func (b *Bottlerocket) Setting(key string) string {
	content, _ := os.ReadFile(b.Path(bottlerocketDir + "datastore/settings." + key)) // empty if unset
	return string(content)
}
