package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodegate/internal/cni"
	"nodegate/internal/cni/trial"
	"nodegate/internal/stuck"
)

// criView is what the runtime has.
type criView struct {
	sandboxes  []*cri.PodSandbox
	containers []*cri.Container
	// withAddress is the ID of the newest sandbox on the pod network.
	withAddress string
	// crashed has the static pods and the CNI's pods with a container whose latest run has failed.
	crashed []stuck.Pod
	// pauseImages are the tags of the images that could serve as a sandbox's.
	pauseImages []string
	// cgroupDriver is empty if the runtime does not say. tellsKubelet says that a recent kubelet takes it from there.
	cgroupDriver string
	tellsKubelet bool
}

func listPods(ctx context.Context, h Host) (v criView, err error) {
	const maxReply, limit = 16 << 20, 4 * time.Second
	if h.RuntimeSocket == "" {
		return v, ErrOutOfSight
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := cni.DialCRI(h.Root.Path(h.RuntimeSocket), maxReply)
	if err != nil {
		return v, err
	}
	defer conn.Close()
	client := cri.NewRuntimeServiceClient(conn)
	sandboxes, err := client.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	containers, containersErr := client.ListContainers(ctx, &cri.ListContainersRequest{})
	if err := cmp.Or(err, containersErr); err != nil {
		return v, cni.PlainError(err)
	}
	v.sandboxes, v.containers = sandboxes.GetItems(), containers.GetContainers()

	// The rest only sharpens a finding, and is left out if it cannot be had.
	v.crashed = v.findCrashed(ctx, client)
	for _, s := range slices.SortedFunc(slices.Values(v.readySandboxes()), func(a, b *cri.PodSandbox) int { return cmp.Compare(b.GetCreatedAt(), a.GetCreatedAt()) }) {
		if reply, _ := client.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: s.GetId()}); len(cni.PodAddresses(reply.GetStatus())) > 0 {
			v.withAddress = s.GetId()
			break
		}
	}
	images, _ := cri.NewImageServiceClient(conn).ListImages(ctx, &cri.ListImagesRequest{})
	for _, image := range images.GetImages() {
		for _, tag := range image.GetRepoTags() {
			if strings.Contains(tag, "/pause:") {
				v.pauseImages = append(v.pauseImages, tag)
			}
		}
	}
	if config, err := client.RuntimeConfig(ctx, &cri.RuntimeConfigRequest{}); err == nil && config.GetLinux() != nil {
		v.cgroupDriver, v.tellsKubelet = strings.ToLower(config.GetLinux().GetCgroupDriver().String()), true
	} else if status, err := client.Status(ctx, &cri.StatusRequest{Verbose: true}); err == nil {
		v.cgroupDriver = containerdDriver(status.GetInfo()["config"])
	}
	return v, nil
}

func (v criView) readySandboxes() []*cri.PodSandbox {
	return slices.DeleteFunc(slices.Clone(v.sandboxes), func(s *cri.PodSandbox) bool { return s.GetState() != cri.PodSandboxState_SANDBOX_READY })
}

func (v criView) findCrashed(ctx context.Context, client cri.RuntimeServiceClient) (crashed []stuck.Pod) {
	for _, sandbox := range v.readySandboxes() {
		meta := sandbox.GetMetadata()
		pod := stuck.Pod{Name: meta.GetNamespace() + "/" + meta.GetName(), UID: meta.GetUid(), Step: stuck.Crashing, Own: true}
		if (!pod.Static() && !networkPod().MatchString(pod.Name)) || strings.HasPrefix(meta.GetName(), trial.PodPrefix) {
			continue
		}
		latest := map[string]*cri.Container{}
		for _, c := range v.containers {
			if name := c.GetMetadata().GetName(); c.GetPodSandboxId() == sandbox.GetId() && c.GetCreatedAt() > latest[name].GetCreatedAt() {
				latest[name] = c
			}
		}
		for name, c := range latest {
			if status, _ := client.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: c.GetId()}); status.GetStatus().GetExitCode() != 0 {
				pod.Container = name
				crashed = append(crashed, pod)
			}
		}
	}
	return crashed
}

// containerdDriver is empty unless the default runtime is runc's shim, whose options are known.
func containerdDriver(info string) string {
	var config struct {
		Containerd struct {
			DefaultRuntimeName string
			Runtimes           map[string]struct {
				RuntimeType string
				Options     struct{ SystemdCgroup bool }
			}
		}
	}
	err := json.Unmarshal([]byte(info), &config)
	switch runtime := config.Containerd.Runtimes[config.Containerd.DefaultRuntimeName]; {
	case err != nil || !strings.HasPrefix(runtime.RuntimeType, "io.containerd.runc."):
		return ""
	case runtime.Options.SystemdCgroup:
		return "systemd"
	}
	return "cgroupfs"
}
