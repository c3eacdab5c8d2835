//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"nodegate/internal/config"
	"nodegate/internal/register/bottlerocket"
)

const (
	// overdue is how long after its deadline a hold is taken to be stuck.
	overdue = 20 * time.Second
	// apiPatience is for a settings API that is down when a call is due. kubeadm-bootstrap does not repeat a call that fails.
	apiPatience = time.Minute
)

// actAsAPIClient stands in front of Bottlerocket's apiclient in EKS Anywhere's container. It returns only if that cannot be run.
func actAsAPIClient(ctx context.Context, args []string) error {
	if container, found := bottlerocket.Detect("/"); found {
		if container.IsJoinCall(args) {
			console := callersConsole()
			if err := holdCall(ctx, container, args, console); err != nil && ctx.Err() == nil {
				fmt.Fprintln(console, "nodegate: the hold has failed, so kubelet is released as it would be without nodegate:", err)
			}
		} else if owed, isOwed := container.OwedCall(args); isOwed {
			fmt.Fprintln(callersConsole(), "nodegate: the join could not begin again, so the call that was held before is made now")
			if err := exec.CommandContext(ctx, bottlerocket.APIClient, toLiveAPI(ctx, container, owed)...).Run(); err != nil {
				return err // the container stays enabled, and tries again
			}
			_ = container.ForgetCall() // the settings have the same token
		}
		args = toLiveAPI(ctx, container, args)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%s: %w", bottlerocket.APIClient, syscall.Exec(bottlerocket.APIClient, append([]string{"apiclient"}, args...), os.Environ()))
}

// toLiveAPI waits for a settings API that is restarting, and names its new socket.
func toLiveAPI(ctx context.Context, container bottlerocket.Container, args []string) []string {
	container.AwaitAPI(ctx, apiPatience)
	if socket := container.LiveSocket(); socket != container.Socket {
		return append([]string{"--socket-path", socket}, args...)
	}
	return args
}

// holdCall holds in a process of its own, so that neither a crash nor a hang there can keep the call from being made.
func holdCall(ctx context.Context, container bottlerocket.Container, args []string, console io.Writer) error {
	layers, readErr := config.ReadLayers(container.Config)
	c, _, err := config.Merge(layers...)
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	done, err := container.Hold(args)
	if err == nil {
		limited, cancel := context.WithTimeout(ctx, c.Hold.Timeout+overdue)
		defer cancel()
		hold := exec.CommandContext(limited, config.EKSABin+"/nodegate", "wait")
		hold.Stdout, hold.Stderr = console, console
		err = hold.Run()
	}
	if ctx.Err() != nil { // the host is shutting down, and its next boot begins the join again
		return err
	}
	return errors.Join(err, done())
}

// callersConsole is kubeadm-bootstrap's own stderr, which reaches the console. It discards what apiclient prints, or shows it afterwards.
func callersConsole() *os.File {
	console, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
	if err != nil {
		return os.Stderr
	}
	return console
}
