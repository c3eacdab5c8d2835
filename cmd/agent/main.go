// Command nodegate holds a Kubernetes node's registration until its cluster and network are ready for it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

// version is set by the Makefile. Without that, main takes it from what Go has recorded.
var version string

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
	exitPending = 3 // doctor found no fault, but something is not ready yet
)

// exit ends the program with that code. What there was to say has been said.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit code ", int(e)) }

func main() {
	if info, found := debug.ReadBuildInfo(); found && version == "" {
		version = strings.Trim(info.Main.Version, "v()")
	}
	runtime.MemProfileRate = 0                        // nothing reads the heap profile, whose tables would grow for as long as the daemon runs
	klog.SetLogger(klog.Logger{})                     // client-go's own log would repeat each failure that the agent reports once
	runtime.GOMAXPROCS(min(2, runtime.GOMAXPROCS(0))) // memory grows with the cores in use, and there is little to compute
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	if filepath.Base(os.Args[0]) == "apiclient" {
		fmt.Fprintln(os.Stderr, "nodegate:", actAsAPIClient(ctx, os.Args[1:]))
		os.Exit(exitFailure)
	}
	code := execute(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}

func execute(ctx context.Context, args []string) int {
	root, parsed := newRoot(), false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exit](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "nodegate:", err)
	if !parsed {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "nodegate",
		Short: "Hold a Kubernetes node until its cluster and network are ready for it",
		Long: "nodegate holds a node's registration until the apiserver endpoint is stable, gives the Node its providerID\n" +
			"when it is created, and keeps ordinary pods off it until CNI works. Start with `nodegate status` or `nodegate doctor`.",
		Version: version, SilenceUsage: true, SilenceErrors: true,
	}
	if filepath.Base(os.Args[0]) == "kubectl-nodegate" {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl nodegate"}
	}
	addHostCommands(root)
	root.AddCommand(fleetCommand(), explainCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Println(versionLine()) },
	})
	return root
}

func versionLine() string {
	return fmt.Sprintf("nodegate %s (%s, %s/%s)", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
