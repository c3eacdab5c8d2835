// Command standin plays, on a lab host, the programs that cannot run there.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if err := play(); err != nil {
		fmt.Fprintln(os.Stderr, "standin:", err)
		os.Exit(1)
	}
}

func play() error {
	switch name := filepath.Base(os.Args[0]); {
	case name == "cilium-cni":
		return cniPlugin()
	case name == "apiclient":
		return apiclient(os.Args[1:])
	case name == "aws-iam-authenticator":
		return authenticator()
	case name == "bottlerocket-bootstrap":
		return kubeadmBootstrap()
	case len(os.Args) == 2 && os.Args[1] == "bottlerocket-boot":
		return bottlerocketBoot()
	case len(os.Args) == 3 && os.Args[1] == "cni-agent":
		return cniAgent(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "csi-driver":
		return csiDriver(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "device-plugin":
		return devicePlugin(os.Args[2])
	case len(os.Args) == 3 && os.Args[1] == "cluster-dns":
		return clusterDNS(os.Args[2])
	case len(os.Args) == 2 && os.Args[1] == "bottlerocket-api":
		return bottlerocketAPI()
	}
	return errors.New("usage: standin cni-agent SOCKET | csi-driver NAME | device-plugin RESOURCE | cluster-dns IP | " +
		"bottlerocket-boot | bottlerocket-api; or install it under the name of the program to play")
}
