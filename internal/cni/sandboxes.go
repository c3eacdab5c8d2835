package cni

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Sandbox is the sandbox of a pod that has started, and so of one in this boot.
type Sandbox struct {
	Namespace, Name, UID string
	Created              time.Time
	// Addresses is empty for a pod on the host's network.
	Addresses []netip.Addr
}

// Pods asks a runtime about its pods.
type Pods interface {
	// Sandboxes lists the ready sandboxes. It finds the addresses of only those that withAddresses selects.
	Sandboxes(ctx context.Context, socket string, withAddresses func(Sandbox) bool) ([]Sandbox, error)
	// PinnedImage is an image that the runtime never collects, as its sandbox image is. It is empty if there is none.
	PinnedImage(ctx context.Context, socket string) string
}

// CRI is the real Pods.
type CRI struct{}

// maxList is enough for a node with several hundred pods or images.
const maxList = 16 << 20

// Sandboxes implements Pods.
func (CRI) Sandboxes(ctx context.Context, socket string, withAddresses func(Sandbox) bool) (found []Sandbox, err error) {
	ctx, cancel := context.WithTimeout(ctx, runtimeTimeout)
	defer cancel()
	conn, err := DialCRI(socket, maxList)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	client := cri.NewRuntimeServiceClient(conn)
	pods, err := client.ListPodSandbox(ctx, onlyReady())
	if err != nil {
		return nil, PlainError(err)
	}
	for _, pod := range pods.GetItems() {
		s := Sandbox{Namespace: pod.GetMetadata().GetNamespace(), Name: pod.GetMetadata().GetName(), UID: pod.GetMetadata().GetUid(), Created: time.Unix(0, pod.GetCreatedAt())}
		if withAddresses(s) {
			reply, _ := client.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: pod.GetId()}) // it may have just gone
			s.Addresses = PodAddresses(reply.GetStatus())
		}
		found = append(found, s)
	}
	return found, nil
}

func onlyReady() *cri.ListPodSandboxRequest {
	return &cri.ListPodSandboxRequest{Filter: &cri.PodSandboxFilter{State: &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_READY}}}
}

// PodAddresses is empty for a pod on the host's network.
func PodAddresses(status *cri.PodSandboxStatus) (addresses []netip.Addr) {
	if status.GetLinux().GetNamespaces().GetOptions().GetNetwork() == cri.NamespaceMode_NODE {
		return nil
	}
	for _, ip := range append([]*cri.PodIP{{Ip: status.GetNetwork().GetIp()}}, status.GetNetwork().GetAdditionalIps()...) {
		if address, err := netip.ParseAddr(ip.GetIp()); err == nil && !address.IsUnspecified() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// PinnedImage implements Pods.
func (CRI) PinnedImage(ctx context.Context, socket string) (name string) {
	ctx, cancel := context.WithTimeout(ctx, runtimeTimeout)
	defer cancel()
	conn, err := DialCRI(socket, maxList)
	if err != nil {
		return ""
	}
	defer conn.Close()
	images, _ := cri.NewImageServiceClient(conn).ListImages(ctx, &cri.ListImagesRequest{}) // the caller has a fallback
	var size uint64
	for _, image := range images.GetImages() {
		// An operator may have pinned other images, and none is as small as a sandbox's.
		if tags := image.GetRepoTags(); image.GetPinned() && len(tags) > 0 && image.GetSize() <= cmp.Or(size, image.GetSize()) {
			name, size = tags[0], image.GetSize()
		}
	}
	return name
}
