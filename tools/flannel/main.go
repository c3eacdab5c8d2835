// Command flanneld runs Flannel's own lease, VXLAN, subnet file and Node condition code for the lab, with no firewall rules.
// It reads NODE_NAME and KUBECONFIG.
package main

import (
	"context"
	"log"
	"os"
	"sync"

	"github.com/flannel-io/flannel/pkg/backend"
	_ "github.com/flannel-io/flannel/pkg/backend/vxlan"
	"github.com/flannel-io/flannel/pkg/ipmatch"
	"github.com/flannel-io/flannel/pkg/subnet/kube"
)

const settingsFile, settings = "/run/flannel-net-conf.json", `{"Network": "10.244.0.0/16", "Backend": {"Type": "vxlan"}}`

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[V any](value V, err error) V {
	check(err)
	return value
}

func main() {
	const setsNetworkUnavailable = true
	ctx, running := context.Background(), new(sync.WaitGroup)
	check(os.WriteFile(settingsFile, []byte(settings), 0o644))
	leases := must(kube.NewSubnetManager(ctx, "", os.Getenv("KUBECONFIG"), "flannel.alpha.coreos.com", settingsFile, setsNetworkUnavailable))
	config := must(leases.GetNetworkConfig(ctx))
	link := must(ipmatch.LookupExtIface("eth0", "", "", must(ipmatch.GetIPFamily(true, false)), ipmatch.PublicIPOpts{}))
	network := must(must(backend.NewManager(ctx, leases, link).GetBackend(config.BackendType)).RegisterNetwork(ctx, running, config))
	lease := network.Lease()
	check(leases.HandleSubnetFile("/run/flannel/subnet.env", config, true, lease.Subnet, lease.IPv6Subnet, network.MTU()))
	check(leases.CompleteLease(ctx, lease, running))
	network.Run(ctx)
}
