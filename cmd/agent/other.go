//go:build !linux

package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
)

// addHostCommands adds none: away from Linux, the program is for an operator's own machine.
func addHostCommands(*cobra.Command) {}

func actAsAPIClient(context.Context, []string) error { return errors.ErrUnsupported }
