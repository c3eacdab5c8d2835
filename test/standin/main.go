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
	switch {
	case filepath.Base(os.Args[0]) == "cilium-cni":
		return cniPlugin()
	case len(os.Args) == 3 && os.Args[1] == "cni-agent":
		return cniAgent(os.Args[2])
	case len(os.Args) == 2 && os.Args[1] == "bottlerocket-api":
		return bottlerocketAPI()
	}
	return errors.New("usage: standin cni-agent SOCKET | bottlerocket-api; or install it as cilium-cni")
}
