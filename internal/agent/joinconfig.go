package agent

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register"
	"nodegate/internal/state"
)

// joinConfig is the join's own layer of the config. It lasts from the join until the host is reset,
// whereas its file is gone after a reboot, and may still be there at the next join.
type joinConfig struct {
	path  string
	store *state.Store
	kept  state.JoinConfig
	// denied is set for any user but root.
	denied error

	// stamp is empty if there is no file.
	stamp   string
	written time.Time
	content []byte
	err     error
}

func readJoinConfig(o Options) joinConfig {
	if o.JoinConfigPath == "" {
		return joinConfig{}
	}
	j := joinConfig{path: o.JoinConfigPath, store: o.Store()}
	j.kept, j.denied = j.store.JoinConfig()
	if info, err := hostfs.Root("/").Stat(j.path); err == nil {
		j.stamp, j.written = fmt.Sprintf("%x", info.ModTime().UnixNano()), info.ModTime()
		j.content, j.err = hostfs.Read(j.path)
	}
	return j
}

func (j joinConfig) exists() bool {
	return j.denied == nil && (j.stamp != "" || len(j.kept.Content) > 0)
}

func clusterOf(h register.Host) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(h.Cluster.CA)))
}

func (j joinConfig) keptApplies(h register.Host) bool {
	return len(j.kept.Content) > 0 && h.Situation != gate.Unconfigured && (!h.Situation.Joining() || h.Join == j.kept.Join)
}

// fileApplies is false if an earlier join has used the file. If that join failed, the file applies to a retry too.
func (j joinConfig) fileApplies(h register.Host) bool {
	retry := h.Situation.Joining() && j.kept.RetryCluster == clusterOf(h)
	return j.stamp != "" && (j.stamp != j.kept.Stamp || j.keptApplies(h) || retry)
}

func (j joinConfig) layers(h register.Host) ([]config.Layer, error) {
	switch {
	case j.fileApplies(h):
		return []config.Layer{{Name: j.path, Content: j.content}}, j.err
	case j.keptApplies(h):
		return []config.Layer{{Name: fmt.Sprintf("%s (as kept in %s)", j.path, j.store.JoinConfigFile()), Content: j.kept.Content}}, nil
	}
	return nil, nil
}

// keepJoinConfig brings the stored copy up to date. releasedAt is when BYOH was last known to have given the host back.
func (r *reading) keepJoinConfig(releasedAt time.Time) check.Check {
	j, h := r.join, r.host
	next := j.kept
	switch starting := h.Situation.Joining() && h.OwnsKubeletStart; {
	case h.Situation == gate.Unconfigured && j.stamp != "" && j.written.Before(releasedAt):
		next = state.JoinConfig{Stamp: j.stamp} // also if kubeadm never got as far as kubelet
	case starting && j.fileApplies(h):
		next = state.JoinConfig{Join: h.Join, Content: j.content, Stamp: j.stamp, RetryCluster: clusterOf(h)}
	case h.Situation == gate.Unconfigured, starting && !j.keptApplies(h):
		next.Join, next.Content = "", nil
	case h.Situation == gate.Joined:
		// A file that is written now keeps its own stamp: it may be for a join that begins by resetting this node.
		next.RetryCluster = ""
		if j.fileApplies(h) && r.configCheck.OK {
			next.Content = j.content
		}
	}
	if len(next.Content) == 0 {
		next.Content = nil // as it reads back
	}
	if j.path == "" || reflect.DeepEqual(next, j.kept) {
		return check.Check{}
	}
	if err := j.store.SaveJoinConfig(next); err != nil {
		return check.Warn(check.StateUnavailable, "the settings in %s may not outlast a reboot: %v", j.path, err)
	}
	return check.Check{}
}
