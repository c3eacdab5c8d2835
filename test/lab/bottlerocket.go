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
	// Unit runs the container; empty if there is none.
	Unit string
}

// FirstBoot is what a Bottlerocket host boots with.
type FirstBoot struct {
	// UserData is TOML, and Settings are applied over it. The endpoint, CA and token are the cluster's, unless the machine is EKS Anywhere's.
	UserData string
	Settings map[string]string
	// Files are on its disk already.
	Files map[string]string
	// Image is an archive, in place of the agent's own image.
	Image string
}

// Files for FirstBoot.
const (
	// SerialFile is the serial number in DMI.
	SerialFile = bottlerocketDir + "serial"
	// RoleFile names the instance's IAM role.
	RoleFile = bottlerocketDir + "iam-role"
	// WarmedFile keeps the instance in its warm pool for as long as it exists.
	WarmedFile = bottlerocketDir + "warmed"
)

const (
	bottlerocketDir = "/var/lib/bottlerocket/"
	hostCtr         = "ctr -a /run/host-containerd/containerd.sock "
)

// AsBottlerocket turns a bare host into one at its first boot, before any of Bottlerocket's containers has started.
func (c *Cluster) AsBottlerocket(h *Host, m FirstBoot) *Bottlerocket {
	t := h.T
	t.Helper()
	h.Run(`systemctl stop containerd; ln -s /lab/bin/kubelet /usr/bin/kubelet; ln -s /shared/standin /usr/bin/aws-iam-authenticator
		ln -s /shared/standin /usr/bin/apiclient; mkdir -p /etc/kubernetes/static-pods`)
	run(t, exec.Command("cp", "-r", filepath.Join(c.dir, "files/bottlerocket")+"/.", h.Path("/")))
	for path, content := range m.Files {
		h.Write(path, content)
	}
	settings := c.firstSettings(h, m)
	for key, content := range settings {
		h.Write(bottlerocketDir+"datastore/"+key, string(content))
	}
	h.Write(bottlerocketDir+"calls", "")

	b := &Bottlerocket{Host: h}
	for _, kind := range []string{"host-containers", "bootstrap-containers"} {
		for _, name := range settings.Names(kind) {
			key, storage := kind+"."+name, "/local/"+kind+"/"+name
			if settings.Text(key+".source") == "" {
				continue
			}
			b.Unit = kind + "@" + name
			h.Write(storage+"/user-data", string(value(base64.StdEncoding.DecodeString(settings.Text(key+".user-data")))(t)))
			if settings.Text(key+".superpowered") == "true" {
				h.Write(storage+".superpowered", "")
			}
			// So that a scenario asks for the status as it does on any other host.
			h.Write("/usr/local/bin/nodegate", "#!/bin/sh\nexec "+hostCtr+`task exec --exec-id "ask$$" `+name+` nodegate "$@"`+"\n")
		}
	}
	h.Run("systemctl enable apiserver settings-applier warm-pool-wait kubelet " + b.Unit + `
		sh /usr/local/bin/mounts.sh; systemctl daemon-reload; systemctl start apiserver settings-applier host-containerd`)
	if b.Unit != "" {
		if m.Image == "" {
			m.Image = c.Artifact("image", "1.0.0", ".tar")
		}
		h.Run("chmod +x /usr/local/bin/nodegate; " + hostCtr + "images import " + m.Image)
	}
	return b
}

func (c *Cluster) firstSettings(h *Host, m FirstBoot) settingsapi.Settings {
	t := h.T
	var document map[string]any
	must(t, toml.Unmarshal([]byte(m.UserData), &document))
	settings := settingsapi.Settings{}
	settingsapi.Flatten("settings", value(json.Marshal(document["settings"]))(t), settings)
	texts := map[string]string{"kubernetes.authentication-mode": "tls", "kubernetes.cloud-provider": "external", "kubernetes.node-ip": h.IP, "network.hostname": h.Name}
	if m.Image == "" {
		texts["kubernetes.api-server"], texts["kubernetes.cluster-certificate"], texts["kubernetes.bootstrap-token"] = "https://"+c.Endpoint, c.encodedCA(), Token
	}
	maps.Copy(texts, m.Settings)
	for key, text := range texts {
		settings["settings."+key] = settingsapi.Guess(text)
	}
	if settings.Text("kubernetes.authentication-mode") == "aws" {
		delete(settings, "settings.kubernetes.bootstrap-token")
	}
	if WithoutAgent && m.Image == "" {
		maps.DeleteFunc(settings, func(key string, _ json.RawMessage) bool {
			return key == "settings.kubernetes.standalone-mode" || strings.Contains(key, ".nodegate.")
		})
	}
	return settings
}

func (c *Cluster) encodedCA() string {
	return base64.StdEncoding.EncodeToString(value(os.ReadFile(c.First.Path("/etc/kubernetes/pki/ca.crt")))(c.T))
}

// Start goes on with the boot, and does not wait for it.
func (b *Bottlerocket) Start() {
	b.T.Helper()
	b.Run("systemctl start --no-block " + b.Unit + " containerd kubelet")
}

// Console is what the container has printed in this boot.
func (b *Bottlerocket) Console() string { return b.Journal(b.Unit) }

// Calls counts the lines of the API's log that begin with prefix, such as "POST /tx/commit" or "killed".
func (b *Bottlerocket) Calls(prefix string) int {
	return strings.Count("\n"+b.Run("cat "+bottlerocketDir+"calls"), "\n"+prefix)
}

// KillAt has the API kill its caller at each of these moments, in turn. The container then restarts at once.
func (b *Bottlerocket) KillAt(moments ...string) {
	b.Write(bottlerocketDir+"kills", strings.Join(moments, "\n")+"\n")
	b.Write("/etc/systemd/system/host-containers@.service.d/soon.conf", "[Service]\nRestartSec=200ms\n")
	b.Run("systemctl daemon-reload")
}

// CrashAPI kills the settings API, which returns with a new socket.
func (b *Bottlerocket) CrashAPI() { b.Run("systemctl kill -s KILL apiserver") }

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

// Exec is the start of a command line that runs a program in a host container.
func (b *Bottlerocket) Exec(container string) string {
	return hostCtr + `task exec --exec-id "exec$$" ` + container + " "
}
