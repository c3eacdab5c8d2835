package providerid

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/check"
	"nodegate/internal/kube"
	"nodegate/internal/node"
)

// lookup is the search for an older Node with this host's name.
type lookup struct {
	found *kube.Node
	check check.Check
	// tried says that a request has been made.
	tried bool
	// client is kept for as long as it is answered. disconnect closes it.
	client     *node.Client
	disconnect context.CancelFunc
}

// repeat asks again, and reports whether the apiserver answered.
func (l *lookup) repeat(ctx context.Context, target Target, dial kube.DialFunc) (answered bool) {
	name := target.Resolver.NodeName
	if l.client == nil {
		life, disconnect := context.WithCancel(ctx)
		client, err := node.NewClient(life, node.Target{Endpoint: target.Cluster, Name: name}, dial)
		if err != nil {
			disconnect()
			l.check = check.Fail(check.NodeUnreachable, "%v", err)
			return false
		}
		l.client, l.disconnect = client, disconnect
	}
	limit := kube.RequestTimeout
	if !l.tried {
		limit, l.tried = 3*time.Second, true // the ID waits for the first try
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	client := l.client
	found, err := client.Get(ctx)
	_, refused := errors.AsType[*apierrors.StatusError](err)
	if err != nil && !refused { // a connection that hangs is not used twice
		l.disconnect()
		l.client = nil
	}
	switch {
	case err == nil && found == nil:
		l.found, l.check = nil, check.Pass(check.Node, "there is no Node %s yet", name)
	case err == nil:
		l.found, l.check = found, check.Pass(check.Node, "Node %s exists already", name)
	case l.check.OK && !l.check.Warning:
		return refused // the last answer stands: whether the endpoint is up is another check's business
	case errors.Is(err, kube.ErrPlugin):
		l.check = check.Warn(check.NodeNotVisible, "there is no credential with which to look for an older Node %s", name)
	case apierrors.IsForbidden(err): // kubeadm allows it, but not every cluster does, and waiting would not help
		l.check = check.Warn(check.NodeNotVisible, "the bootstrap credential may not look for an older Node %s", name)
	default:
		l.check = client.Explain(err)
	}
	return err == nil || refused
}
