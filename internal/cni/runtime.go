package cni

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"nodegate/internal/doctor/redact"
	"nodegate/internal/hostfs"
)

// Runtime is what a container runtime says about itself and its network.
type Runtime struct {
	Name         string
	NetworkReady bool
	// NetworkMessage is why the network is not ready.
	NetworkMessage string
	// StatusHangs says that the runtime answers all but Status, in which containerd 2 waits for the plugins' STATUS.
	StatusHangs bool
	// RunsPods says that pods from an apiserver are running.
	RunsPods bool
	// ConfDir, BinDirs and Loaded are empty unless the runtime tells, as containerd does.
	ConfDir string
	BinDirs []string
	Loaded  []Network
	// SandboxImage is empty unless the runtime tells.
	SandboxImage string
	// DefaultNetwork is the name of the one network that CRI-O is told to use; empty if it takes the first.
	DefaultNetwork string
	// HasTemplate says that containerd writes a config of its own if it cannot load any config.
	HasTemplate bool
	// CallsLoopback says that containerd runs the loopback plugin for each pod.
	CallsLoopback bool
	// IgnoresCNIVersions says that the runtime goes by a config's cniVersion alone, as containerd 1 and cri-dockerd do.
	IgnoresCNIVersions bool
	// MoreNetworks is how many configs after the first containerd also attaches to each pod.
	MoreNetworks int
}

// Network is a loaded config, as far as is needed to recognise it.
type Network struct {
	Name    string
	Plugins []string
}

// AskFunc asks the runtime at a socket.
type AskFunc func(ctx context.Context, socket string) (Runtime, error)

const runtimeTimeout = 10 * time.Second

// AskCRI is the real AskFunc. It connects anew each time: that costs little on a Unix socket,
// and a runtime that has just come up is seen at once, not after gRPC's back-off.
func AskCRI(ctx context.Context, socket string) (Runtime, error) {
	ctx, cancel := context.WithTimeout(ctx, runtimeTimeout)
	defer cancel()
	conn, err := DialCRI(socket, hostfs.MaxFile)
	if err != nil {
		return Runtime{}, err
	}
	defer conn.Close()

	client := cri.NewRuntimeServiceClient(conn)
	version, err := client.Version(ctx, &cri.VersionRequest{})
	if err != nil {
		return Runtime{}, PlainError(err)
	}
	runtime := Runtime{Name: version.GetRuntimeName()}
	isVersion1 := strings.HasPrefix(strings.TrimPrefix(version.GetRuntimeVersion(), "v"), "1.")
	runtime.IgnoresCNIVersions = runtime.Name == "docker" || (runtime.Name == "containerd" && isVersion1)
	if runtime.RunsPods, err = runsPods(ctx, client); err != nil {
		return Runtime{}, PlainError(err)
	}
	reply, err := client.Status(ctx, &cri.StatusRequest{Verbose: true})
	if runtime.StatusHangs = status.Code(err) == codes.DeadlineExceeded; err != nil && !runtime.StatusHangs {
		return Runtime{}, PlainError(err)
	}
	for _, condition := range reply.GetStatus().GetConditions() {
		switch condition.GetType() {
		case cri.RuntimeReady:
			if !condition.GetStatus() {
				return Runtime{}, errors.New("it reports that it is not ready: " + condition.GetMessage())
			}
		case cri.NetworkReady:
			runtime.NetworkReady, runtime.NetworkMessage = condition.GetStatus(), condition.GetMessage()
		}
	}
	runtime.readContainerdInfo(reply.GetInfo())
	return runtime, nil
}

// DialCRI returns a connection that takes replies of up to that size.
func DialCRI(socket string, maxReply int) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///localhost",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
}

func runsPods(ctx context.Context, client cri.RuntimeServiceClient) (bool, error) {
	pods, err := client.ListPodSandbox(ctx, onlyReady())
	if status.Code(err) == codes.ResourceExhausted { // too many to list
		return true, nil
	}
	return slices.ContainsFunc(pods.GetItems(), func(pod *cri.PodSandbox) bool {
		return pod.GetAnnotations()["kubernetes.io/config.source"] == "api"
	}), err
}

// PlainError leaves out what gRPC has wrapped around an error.
func PlainError(err error) error {
	message := status.Convert(err).Message()
	if _, cause, found := strings.Cut(message, "connect: "); found {
		message = strings.TrimSuffix(cause, `"`)
	}
	return errors.New(message)
}

// whyNotReady is safe to show. The runtime repeats a plugin's words, and a plugin may quote its config.
func (r *Runtime) whyNotReady() string { return new(redact.Redactor).Quote(r.NetworkMessage) }

func (r *Runtime) readContainerdInfo(info map[string]string) {
	// containerd's own message is the same for an empty directory and for a broken file.
	if cause := info["lastCNILoadStatus"]; cause != "" && cause != "OK" {
		r.NetworkMessage = cause
	}
	var config struct {
		SandboxImage string
		CNI          struct {
			ConfTemplate        string
			UseInternalLoopback bool
			MaxConfNum          *int
		}
	}
	told := json.Unmarshal([]byte(info["config"]), &config) == nil && r.Name == "containerd"
	r.SandboxImage = config.SandboxImage
	r.HasTemplate, r.CallsLoopback = config.CNI.ConfTemplate != "", told && !config.CNI.UseInternalLoopback
	if most := config.CNI.MaxConfNum; most != nil && *most > 0 {
		r.MoreNetworks = *most - 1
	} else if most != nil {
		r.MoreNetworks = math.MaxInt32 // 0 means all
	}

	var loaded struct {
		PluginDirs    []string
		PluginConfDir string
		Networks      []struct {
			Config struct {
				Name    string
				Plugins []struct{ Network struct{ Type string } }
			}
		}
	}
	if json.Unmarshal([]byte(info["cniconfig"]), &loaded) != nil {
		return
	}
	r.ConfDir, r.BinDirs = loaded.PluginConfDir, loaded.PluginDirs
	for _, n := range loaded.Networks {
		network := Network{Name: n.Config.Name}
		for _, plugin := range n.Config.Plugins {
			network.Plugins = append(network.Plugins, plugin.Network.Type)
		}
		r.Loaded = append(r.Loaded, network)
	}
}
