package main

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"nodegate/test/settingsapi"
)

const eksaStorage = "/.bottlerocket/host-containers/current/"

// kubeadmBootstrap makes the calls of EKS Anywhere's program of that name, in its order. What kubeadm's phases would write comes with the user data.
// The paths in the comments are under projects/aws/bottlerocket-bootstrap/pkg in eks-anywhere-build-tooling.
func kubeadmBootstrap() error {
	const disable = "host-containers.kubeadm-bootstrap.enabled=false"
	// bootstrap.go: it waits for kubelet, and has one attempt.
	awaitKubelet()
	if _, err := os.Stat(eksaStorage + ".ran"); err == nil {
		return set(disable)
	}
	var data settingsapi.KubeadmBootstrap
	content, err := os.ReadFile(eksaStorage + "user-data")
	// kubeadm/kubeadm.go links the host's directory.
	err = errors.Join(err, json.Unmarshal(content, &data), os.WriteFile(eksaStorage+".ran", nil, 0o644),
		os.MkdirAll("/var/lib", 0o755), os.Symlink("/.bottlerocket/rootfs/var/lib/kubeadm", "/var/lib/kubeadm"))
	for path, content := range data.Files {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o640))
	}
	if err != nil {
		return err
	}

	release := func(more ...string) func() error {
		return func() error {
			err := set(append(more, "kubernetes.api-server="+data.APIServer, "kubernetes.cluster-certificate="+data.Certificate,
				"kubernetes.bootstrap-token="+data.Token, "kubernetes.authentication-mode=tls", "kubernetes.standalone-mode=false")...)
			if err == nil { // kubeadm/waiters.go
				time.Sleep(20 * time.Second)
				awaitKubelet()
			}
			return err
		}
	}
	// kubeadm's phases need the cluster, and are given 40 s to write their files (utils/waiters.go).
	discover := func() error {
		client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		for began := time.Now(); time.Since(began) < 40*time.Second; time.Sleep(time.Second) {
			if resp, err := client.Get(data.APIServer + "/api/v1/namespaces/kube-public/configmaps/cluster-info"); err == nil {
				return resp.Body.Close()
			}
		}
		return errors.New("kubeadm has not reached the cluster")
	}
	const dns = "kubernetes.cluster-dns-ip=10.96.0.10"
	steps := map[string][]func() error{
		"WorkerJoin":       {discover, release(dns)},                                        // kubeadm/worker_join.go
		"ControlPlaneJoin": {discover, release(dns), enableStaticPods},                      // kubeadm/controlplane_join.go
		"ControlPlaneInit": {enableStaticPods, release(), func() error { return set(dns) }}, // kubeadm/controlplane_init.go
		"EtcdadmJoin":      {enableStaticPods},                                              // etcdadm/join.go
	}
	for _, step := range steps[data.RunCmd] {
		if err := step(); err != nil {
			return err
		}
	}
	return set(disable)
}

// set finds apiclient by PATH, has no timeout, and shows nothing of what it prints (utils/utils.go, kubeadm/controlplane_join.go).
func set(settings ...string) error {
	if err := exec.Command("apiclient", append([]string{"set"}, settings...)...).Run(); err != nil {
		return fmt.Errorf("apiclient: %w", err)
	}
	return nil
}

// enableStaticPods follows utils/pods.go.
func enableStaticPods() error {
	manifests, err := filepath.Glob("/var/lib/kubeadm/manifests/*.yaml")
	for _, file := range manifests {
		key := "kubernetes.static-pods." + strings.TrimSuffix(filepath.Base(file), ".yaml")
		content, readErr := os.ReadFile(file)
		err = errors.Join(err, readErr, set(key+".manifest="+base64.StdEncoding.EncodeToString(content), key+".enabled=true"))
	}
	return err
}

func awaitKubelet() {
	for ; ; time.Sleep(100 * time.Millisecond) {
		if resp, err := http.Get("http://127.0.0.1:10248/healthz"); err == nil {
			_ = resp.Body.Close()
			return
		}
	}
}
