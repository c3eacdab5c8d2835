package custom

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"nodegate/internal/check"
	"nodegate/internal/cni"
	"nodegate/internal/config"
	"nodegate/internal/kube"
	"nodegate/internal/node"
)

// This file has the kinds that need a Node. What the cluster has on record outlasts a reboot, so each also asks the host.

// Node is what those kinds look at.
type Node struct {
	// Object and Client are nil while the Node cannot be read.
	Object *kube.Node
	Client *node.Client
	// Unwatched says that it never can be.
	Unwatched bool
	// Boot is this boot's ID, Runtime the CRI socket, and PluginRegistry the directory of the CSI drivers' sockets.
	Boot, Runtime, PluginRegistry string
}

func (p *prober) lookAtNode(ctx context.Context) check.Check {
	switch n := p.node(); {
	case n.Unwatched:
		return check.Warn(check.CheckNotVisible, "a %s check needs kubelet's credential, which cannot be used from here", p.Kind)
	case n.Object == nil:
		return check.Fail(check.CheckNeedsNode, "the Node has not been read")
	case p.Kind == config.Pod:
		return p.podsReady(ctx, n)
	case p.Kind == config.CSIDriver:
		return p.driverRegistered(ctx, n)
	case n.Object.Status.NodeInfo.BootID != n.Boot:
		return check.Unknown(check.Custom, "kubelet has not reported since this boot")
	case slices.Contains([]string{"", "0"}, n.Object.Status.Allocatable[p.Value]):
		return fail("the Node has no allocatable %s", p.Value)
	default:
		return pass("the Node has %s allocatable %s", n.Object.Status.Allocatable[p.Value], p.Value)
	}
}

// driverRegistered goes by the annotation that kubelet writes along with the CSINode, which cannot be watched.
func (p *prober) driverRegistered(ctx context.Context, n Node) check.Check {
	var drivers map[string]string
	_ = json.Unmarshal([]byte(n.Object.Metadata.Annotations["csi.volume.kubernetes.io/nodeid"]), &drivers) // it is absent until the first driver
	if _, listed := drivers[p.Value]; !listed {
		return fail("the CSI driver %s has not registered with kubelet", p.Value)
	}
	dir := p.Root.Path(n.PluginRegistry)
	sockets, err := os.ReadDir(dir)
	if err != nil {
		return failOn(err)
	}
	// Most drivers name their socket after themselves. For one that does not, any socket has to do.
	named := slices.DeleteFunc(slices.Clone(sockets), func(socket os.DirEntry) bool { return !strings.HasPrefix(socket.Name(), p.Value) })
	if len(named) == 0 {
		named = slices.DeleteFunc(sockets, func(socket os.DirEntry) bool { return strings.HasSuffix(socket.Name(), "-reg.sock") })
	}
	for _, socket := range named {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(dir, socket.Name())); err == nil {
			_ = conn.Close()
			return pass("the CSI driver %s is registered with kubelet", p.Value)
		}
	}
	return fail("the CSI driver %s has registered before, and does not answer in %s now", p.Value, n.PluginRegistry)
}

// podWatch follows a check's pods, over the connection of the Node's watch.
type podWatch struct {
	client *node.Client
	stop   context.CancelFunc
	latest atomic.Pointer[podList]
}

type podList struct {
	pods []*kube.Pod
	// fault is empty if they could be listed.
	fault string
}

func (w *podWatch) follow(ctx context.Context, client *node.Client, c config.Check) {
	if client == w.client {
		return
	} else if w.stop != nil {
		w.stop()
	}
	if w.client = client; client == nil {
		return
	}
	ctx, w.stop = context.WithCancel(ctx)
	request := func() *rest.Request { return client.Pods(client.Name, c.Namespace, "").Param("labelSelector", c.Value) }
	go kube.WatchAll(ctx, client.Client, request, func(pod *kube.Pod) string { return pod.Metadata.Name }, func(pods []*kube.Pod, err error) {
		list := &podList{pods: pods}
		if err != nil {
			list.fault = client.Describe(err)
		}
		w.latest.Store(list)
	})
}

func (p *prober) podsReady(ctx context.Context, n Node) check.Check {
	list := p.pods.latest.Load()
	if list == nil {
		return check.Unknown(check.Custom, "its pods have not been listed yet")
	} else if list.fault != "" {
		return check.Fail(check.CheckUnknown, "its pods cannot be listed: %s", list.fault)
	}
	pods := slices.DeleteFunc(slices.Clone(list.pods), func(pod *kube.Pod) bool {
		return !pod.Metadata.DeletionTimestamp.IsZero() || pod.Finished()
	})
	ready := slices.DeleteFunc(slices.Clone(pods), func(pod *kube.Pod) bool { return !pod.Ready() })
	if len(ready) > 0 && n.Runtime != "" {
		sandboxes, err := p.Pods.Sandboxes(ctx, p.Root.Path(n.Runtime), func(cni.Sandbox) bool { return false })
		ready = slices.DeleteFunc(ready, func(pod *kube.Pod) bool {
			return err == nil && !slices.ContainsFunc(sandboxes, func(s cni.Sandbox) bool { return s.Namespace == p.Namespace && s.Name == pod.Metadata.Name })
		})
	}
	switch {
	case len(pods) == 0:
		return fail("this node has no pod in %s with %s", p.Namespace, p.Value)
	case len(ready) < len(pods):
		return fail("%d of %d pods are Ready", len(ready), len(pods))
	}
	return pass("%d of %d pods are Ready", len(ready), len(pods))
}
