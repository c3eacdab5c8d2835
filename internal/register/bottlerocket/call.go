package bottlerocket

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"nodegate/internal/hostfs"
)

// Paths in EKS Anywhere's container.
const (
	// APIClient is Bottlerocket's own.
	APIClient = "/usr/local/bin/apiclient"
	// joinConfig comes with the user data of a worker or a joining control plane, but not of a first control plane or an etcd machine.
	joinConfig = "/tmp/kubeadm-join-config.yaml"
	// callFile shows the held call to the agent's other processes. It is on a tmpfs, since it has the token.
	callFile = "/run/nodegate/call.json"
)

// Call is the call of apiclient that lets kubelet register. It holds a token, and must never be logged.
type Call struct{ APIServer, Certificate, Token string }

// JoinCall reports whether apiclient's arguments are those of that call, on a machine that joins a cluster.
func (c Container) JoinCall(args []string) (Call, bool) {
	if c.Mode != EKSAnywhere || len(args) == 0 || args[0] != "set" || !c.Own.Exists(joinConfig) {
		return Call{}, false
	}
	values := map[string]string{}
	for _, arg := range args[1:] {
		key, value, _ := strings.Cut(strings.TrimPrefix(arg, "settings."), "=")
		values[key] = value
	}
	call := Call{values["kubernetes.api-server"], values["kubernetes.cluster-certificate"], values["kubernetes.bootstrap-token"]}
	return call, values["kubernetes.standalone-mode"] == "false" && call.APIServer != ""
}

// Hold makes the call the subject of the gate, until done is called.
//
// kubeadm-bootstrap gives up on a machine where it has run before. Its marker of that is therefore away during the hold,
// so that a reboot begins the join again. kubelet is still standalone, and nothing has been changed in the cluster.
func (c Container) Hold(call Call) (done func() error, err error) {
	ran := filepath.Join(filepath.Dir(c.Storage), ".ran")
	content, err := json.Marshal(call)
	if err == nil {
		err = hostfs.Replace(c.Own.Path(callFile), content, 0o600)
	}
	setAside := err == nil && os.Remove(ran) == nil
	return func() (err error) {
		if setAside {
			err = os.WriteFile(ran, nil, 0o644)
		}
		return errors.Join(err, os.RemoveAll(c.Own.Path(callFile)))
	}, err
}

func (c Container) heldCall() (call Call, held bool) {
	content, _ := c.Own.Read(callFile)
	held = c.Mode == EKSAnywhere && json.Unmarshal(content, &call) == nil
	return call, held
}
