package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"nodegate/internal/byoh/fleet"
	"nodegate/internal/kube"
)

func fleetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fleet", Short: "List every BYOH host from the management cluster, held hosts first", Args: cobra.NoArgs}
	files, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	files.MigrationRules = nil // they would copy an old kubeconfig
	cmd.Flags().StringVar(&files.ExplicitPath, "kubeconfig", "", "the management cluster's kubeconfig (default as for kubectl)")
	cmd.Flags().StringVar(&overrides.CurrentContext, "context", "", "a context of that kubeconfig")
	namespace := cmd.Flags().StringP("namespace", "n", "", "list only this namespace")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		merged, err := files.Load()
		if err != nil {
			return err
		}
		config, err := clientcmd.NewDefaultClientConfig(*merged, overrides).ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return fmt.Errorf("no cluster is chosen in %v; name the management cluster with --kubeconfig and --context", files.GetLoadingPrecedence())
		} else if err != nil {
			return err
		}
		client, err := kube.RESTClient(*config)
		if err != nil {
			return err
		}
		hosts, err := fleet.List(cmd.Context(), client, *namespace)
		if err != nil {
			return fmt.Errorf("%w; is that the management cluster, and may this user list its ByoHosts?", err)
		}
		if hosts.Warning != "" {
			fmt.Fprintln(os.Stderr, "nodegate: warning:", hosts.Warning)
		}
		if *output == "json" {
			return printJSON(hosts)
		}
		return hosts.Print(os.Stdout)
	}
	return cmd
}
