package output

import (
	"context"

	"go.uber.org/zap"

	"nodegate/internal/byoh"
	"nodegate/internal/gate"
	"nodegate/internal/state"
)

// EndCancelledJoin ends kubeadm where `wait` is not there to do so, as when it hangs in its discovery.
// A control plane whose kubelet has started is left to finish: it may be an etcd member, which only a whole node can take back.
func EndCancelledJoin(kubeadm byoh.Kubeadm, store *state.Store, log *zap.Logger) Output {
	return func(_ context.Context, pass Pass) Result {
		s := pass.Status
		safe := s.Situation == gate.Unconfigured || s.Situation == gate.WorkerJoin || (s.Situation.Joining() && s.Phase == gate.HoldingRegistration)
		if !pass.Management.Cancelled || !safe {
			return Result{}
		}
		if _, waiting := store.WaiterFile().Read(pass.Now); !waiting {
			if err := kubeadm.End(pass.Management.Kubeadm); err != nil {
				log.Error("could not end kubeadm", zap.Error(err))
			}
		}
		return Result{}
	}
}
