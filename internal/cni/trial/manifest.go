// Package trial proves that a pod can start on a new node, by starting one.
//
// The pod is a static pod, so it takes the same way through kubelet, the runtime and the CNI as a workload does,
// and it needs no credential. Its sandbox, with an address, is the proof.
package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"nodegate/internal/hostfs"
)

const (
	// File is the manifest's name in kubelet's directory of static pods.
	File = "nodegate-trial.json"
	// Namespace is one that most webhooks and policies leave alone.
	Namespace = "kube-system"
	// PodPrefix begins the pod's name.
	PodPrefix = "nodegate-trial-"
)

// manifestFormat meets the restricted Pod Security level, and asks for nothing. Only the sandbox matters, so no image is pulled.
const manifestFormat = `{
  "apiVersion": "v1",
  "kind": "Pod",
  "metadata": {
    "name": %q,
    "namespace": %q,
    "labels": {"app.kubernetes.io/name": "nodegate-trial"},
    "annotations": {"nodegate/about": "This pod shows that a pod can start on this node. nodegate removes it once it has, or when its hold or its doctor command ends."}
  },
  "spec": {
    "automountServiceAccountToken": false,
    "enableServiceLinks": false,
    "terminationGracePeriodSeconds": 0,
    "tolerations": [{"operator": "Exists"}],
    "securityContext": {"runAsNonRoot": true, "runAsUser": 65535, "runAsGroup": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [{
      "name": "trial",
      "image": %s,
      "imagePullPolicy": "Never",
      "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}}
    }]
  }
}
`

// RunFunc has systemd run a command, for a process whose sandbox keeps it from writing the manifest itself.
type RunFunc func(ctx context.Context, unit string, command ...string) error

const helperUnit = "nodegate-trial.service"

type manifest struct {
	root hostfs.Root
	// dir is empty if kubelet runs no static pods.
	dir, file string
	run       RunFunc
}

func (h Host) manifest(dir, file string) manifest { return manifest{h.Root, dir, file, h.Run} }

// image is the runtime's sandbox image, which containerd 2 does not tell.
func (h Host) image(ctx context.Context, target Target) string {
	if target.Image != "" {
		return target.Image
	}
	return cmp.Or(h.Pods.PinnedImage(ctx, h.Root.Path(target.Socket)), "pause")
}

func (m manifest) path() string { return filepath.Join(m.dir, m.file) }

func (m manifest) exists() bool { return m.dir != "" && m.root.Exists(m.path()) }

// names reports whether the manifest is there, and is that pod's.
func (m manifest) names(pod string) bool {
	content, _ := m.root.Read(m.path())
	return m.dir != "" && strings.Contains(string(content), `"`+pod+`"`)
}

// write goes through a hidden file, which kubelet skips, so that kubelet never reads half a manifest.
func (m manifest) write(ctx context.Context, pod, image string) error {
	quotedImage, _ := json.Marshal(image) // text always encodes
	content := fmt.Sprintf(manifestFormat, pod, Namespace, quotedImage)
	err := hostfs.Replace(m.root.Entry(m.path()), []byte(content), 0o600)
	if err != nil && m.run != nil {
		const script = `mkdir -p "$1" && cd "$1" && umask 077 && printf %s "$3" >".$2" && mv -f ".$2" "$2"`
		if err = m.run(ctx, helperUnit, "/bin/sh", "-c", script, "sh", m.dir, m.file, content); err != nil {
			return fmt.Errorf("writing %s: %w; `journalctl -u %s` says why", m.path(), err, helperUnit)
		}
	}
	return err
}

func (m manifest) remove(ctx context.Context) error {
	err := os.Remove(m.root.Entry(m.path()))
	if m.exists() && m.run != nil {
		err = m.run(ctx, helperUnit, "/bin/rm", "-f", m.path())
	}
	if m.exists() {
		return fmt.Errorf("%s cannot be removed: %w", m.path(), err)
	}
	return nil
}
