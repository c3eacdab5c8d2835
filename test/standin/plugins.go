package main

import (
	"context"
	"net"
	"os"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	device "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// This file has a CSI driver and a device plugin that have no storage and no device, but really register with kubelet.

func listen(socket string) (net.Listener, error) {
	_ = os.Remove(socket)
	return net.Listen("unix", socket)
}

type driver struct {
	registration.UnimplementedRegistrationServer
	csi.UnimplementedNodeServer
	name, socket string
}

func (d driver) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: d.name, Endpoint: d.socket, SupportedVersions: []string{"1.0.0"}}, nil
}

func (driver) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (driver) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: "lab"}, nil
}

func csiDriver(name string) error {
	d := driver{name: name, socket: "/var/lib/kubelet/plugins_registry/" + name + "-reg.sock"}
	listener, err := listen(d.socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	registration.RegisterRegistrationServer(server, d)
	csi.RegisterNodeServer(server, d)
	return server.Serve(listener)
}

type oneDevice struct {
	device.UnimplementedDevicePluginServer
}

func (oneDevice) GetDevicePluginOptions(context.Context, *device.Empty) (*device.DevicePluginOptions, error) {
	return &device.DevicePluginOptions{}, nil
}

func (oneDevice) ListAndWatch(_ *device.Empty, stream grpc.ServerStreamingServer[device.ListAndWatchResponse]) error {
	err := stream.Send(&device.ListAndWatchResponse{Devices: []*device.Device{{ID: "0", Health: device.Healthy}}})
	<-stream.Context().Done()
	return err
}

func devicePlugin(resource string) error {
	const socket = "lab.sock"
	listener, err := listen(device.DevicePluginPath + socket)
	if err != nil {
		return err
	}
	server, ended := grpc.NewServer(), make(chan error)
	device.RegisterDevicePluginServer(server, oneDevice{})
	go func() { ended <- server.Serve(listener) }()
	kubelet, err := grpc.NewClient("unix://"+device.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	request := &device.RegisterRequest{Version: device.Version, Endpoint: socket, ResourceName: resource}
	if _, err := device.NewRegistrationClient(kubelet).Register(context.Background(), request); err != nil {
		return err
	}
	return <-ended
}

// clusterDNS gives every name one address.
func clusterDNS(address string) error {
	conn, err := net.ListenPacket("udp", address+":53")
	for query := make([]byte, 1500); err == nil; {
		var m dnsmessage.Message
		n, from, readErr := conn.ReadFrom(query)
		if err = readErr; err == nil && m.Unpack(query[:n]) == nil && len(m.Questions) == 1 {
			header := dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET}
			m.Response, m.Answers = true, []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{10, 96, 0, 1}}}}
			reply, _ := m.Pack() // it has just been unpacked
			_, err = conn.WriteTo(reply, from)
		}
	}
	return err
}
