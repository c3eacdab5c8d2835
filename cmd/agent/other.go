//go:build !linux

package main

import "github.com/spf13/cobra"

// addHostCommands adds none: away from Linux, the program is for an operator's own machine.
func addHostCommands(*cobra.Command) {}
