package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// cniPlugin fails to add a pod while its agent is down, as Cilium's does. Otherwise it is the bridge plugin.
func cniPlugin() error {
	if os.Getenv("CNI_COMMAND") == "ADD" {
		conn, err := net.Dial("unix", "/var/run/cilium/cilium.sock")
		if err != nil {
			fmt.Println(`{"code":11,"msg":"the agent does not answer"}`)
			return err
		}
		_ = conn.Close()
	}
	return syscall.Exec("/opt/cni/bin/bridge", os.Args, os.Environ())
}

func cniAgent(socket string) error {
	if err := os.MkdirAll(filepath.Dir(socket), 0o755); err != nil {
		return err
	}
	_ = os.Remove(socket)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		_ = conn.Close()
	}
}
