package lab

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"nodegate/bottlerocket/ociimage"
	"nodegate/test/settingsapi"
)

// EKSAImages are archives of a stand-in for EKS Anywhere's kubeadm-bootstrap image, as it is and with the agent.
type EKSAImages struct{ Stock, Gated string }

// EKSAImages makes the gated image as an operator would, from a registry and with that config.
func (l *Lab) EKSAImages(config string) EKSAImages {
	t := l.T
	t.Helper()
	// projects/aws/bottlerocket-bootstrap/docker/linux/bottlerocket-bootstrap/Dockerfile in eks-anywhere-build-tooling
	stock := value(ociimage.Build(runtime.GOARCH, map[string]string{"bottlerocket-bootstrap": l.Shared("standin")},
		v1.Config{Cmd: []string{"/bottlerocket-bootstrap"}, Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"}}, ociimage.Fast))(t)
	must(t, tarball.WriteToFile(l.Shared("eksa-stock.tar"), value(name.NewTag("localhost/kubeadm-bootstrap:stock", name.WithDefaultRegistry("")))(t), stock))
	images := EKSAImages{"/shared/eksa-stock.tar", "/shared/eksa-stock.tar"}
	if WithoutAgent {
		return images
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	base := strings.TrimPrefix(server.URL, "http://") + "/bottlerocket-bootstrap:stock"
	must(t, remote.Write(value(name.ParseReference(base))(t), stock))
	Make(t, "eksa-image", "BASE="+base, "CONFIG="+config, "VERSION=1.0.0", "DIST="+l.Shared("eksa"))
	images.Gated = "/shared/eksa/" + filepath.Base(value(filepath.Glob(l.Shared("eksa/*.tar")))(t)[0])
	return images
}

// EKSAFirstBoot has the user data of EKS Anywhere's patches to Cluster API, for one of kubeadm-bootstrap's flows.
// more are files for the container.
func (c *Cluster) EKSAFirstBoot(image, flow string, more map[string]string) FirstBoot {
	data := settingsapi.KubeadmBootstrap{RunCmd: flow, APIServer: "https://" + c.Endpoint, Certificate: c.encodedCA(), Token: Token, Files: map[string]string{}}
	switch flow {
	case "WorkerJoin":
		data.Files["/tmp/kubeadm-join-config.yaml"] = ""
	case "ControlPlaneJoin":
		data.Files = c.ControlPlaneFiles("/var/lib/kubeadm/manifests/kube-apiserver.yaml", "/var/lib/kubeadm/pki")
		data.Files["/tmp/kubeadm-join-config.yaml"] = ""
	case "ControlPlaneInit":
		data.Files = c.ControlPlaneFiles("/var/lib/kubeadm/manifests/kube-apiserver.yaml", "/var/lib/kubeadm/pki")
		data.Files["/tmp/kubeadm.yaml"] = ""
	default:
		data.Files["/var/lib/kubeadm/manifests/etcd.yaml"] = "{}"
	}
	maps.Copy(data.Files, more)
	return FirstBoot{Image: image, UserData: `[settings.kubernetes]
standalone-mode = true
authentication-mode = "tls"

[settings.host-containers.kubeadm-bootstrap]
enabled = true
superpowered = true
source = "lab.invalid/bottlerocket-bootstrap:1"
user-data = "` + base64.StdEncoding.EncodeToString(value(json.Marshal(data))(c.T)) + `"`}
}

// ControlPlaneFiles are the first control plane's apiserver manifest and its certificates for etcd, moved to other paths.
// A host has no image for that pod unless it is given one, so the pod does not start.
func (c *Cluster) ControlPlaneFiles(manifest, pki string) map[string]string {
	read := func(name string) string {
		return string(value(os.ReadFile(c.First.Path("/etc/kubernetes/" + name)))(c.T))
	}
	files := map[string]string{manifest: strings.ReplaceAll(read("manifests/kube-apiserver.yaml"), "/etc/kubernetes/pki", pki)}
	for _, name := range []string{"etcd/ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key"} {
		files[pki+"/"+name] = read("pki/" + name)
	}
	return files
}
