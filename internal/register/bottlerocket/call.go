package bottlerocket

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nodegate/internal/hostfs"
)

// Paths in EKS Anywhere's container.
const (
	// APIClient is Bottlerocket's own.
	APIClient = "/usr/local/bin/apiclient"
	// joinConfig comes with the user data of a worker or a joining control plane, but not of a first control plane or an etcd machine.
	joinConfig = "/tmp/kubeadm-join-config.yaml"
)

// call is the call of apiclient that lets kubelet register. It holds a token, and must never be logged.
type call struct{ apiServer, certificate, token string }

// IsJoinCall reports whether args are kubeadm-bootstrap's apiclient call that joins this machine to a cluster.
func (c Container) IsJoinCall(args []string) bool {
	_, releases := parseCall(args)
	return releases && c.Mode == EKSAnywhere && c.Own.Exists(joinConfig)
}

func parseCall(args []string) (c call, releases bool) {
	if len(args) == 0 || args[0] != "set" {
		return call{}, false
	}
	values := map[string]string{}
	for _, arg := range args[1:] {
		key, value, _ := strings.Cut(strings.TrimPrefix(arg, "settings."), "=")
		values[key] = value
	}
	c = call{values["kubernetes.api-server"], values["kubernetes.cluster-certificate"], values["kubernetes.bootstrap-token"]}
	return c, values["kubernetes.standalone-mode"] == "false" && c.apiServer != ""
}

// Hold makes the call with these arguments the subject of the gate, until done is called.
//
// kubeadm-bootstrap gives up on a machine where it has run before. Its marker of that is therefore away during the hold,
// so that a reboot begins the join again. kubelet is still standalone, and nothing has been changed in the cluster.
func (c Container) Hold(args []string) (done func() error, err error) {
	ran := filepath.Join(filepath.Dir(c.Storage), ".ran")
	err = errors.Join(os.MkdirAll(c.Storage, 0o700), hostfs.Save(c.callFile(), []byte(strings.Join(args, "\x00")), 0o600))
	setAside := err == nil && os.Remove(ran) == nil
	return func() (err error) {
		if setAside {
			err = os.WriteFile(ran, nil, 0o644)
		}
		return errors.Join(err, c.ForgetCall())
	}, err
}

// callFile has the held call's arguments, each as it was given, for the agent's other processes and for the next boot.
func (c Container) callFile() string { return filepath.Join(c.Storage, "held-call.v1") }

func (c Container) heldArgs() []string {
	content, _ := hostfs.Read(c.callFile()) // it is absent unless a call is held
	return strings.Split(string(content), "\x00")
}

// OwedCall is a call that was held until a reboot, if args show that kubeadm-bootstrap is giving up. Its second attempt
// fails while the cluster is out of reach, where a kubelet that had been released would wait and then register.
func (c Container) OwedCall(args []string) (owed []string, isOwed bool) {
	owed = c.heldArgs()
	_, isOwed = parseCall(owed)
	return owed, isOwed && slices.Equal(args, []string{"set", "host-containers.kubeadm-bootstrap.enabled=false"})
}

// ForgetCall takes the held call, with its token, off the disk.
func (c Container) ForgetCall() error { return os.RemoveAll(c.callFile()) }
