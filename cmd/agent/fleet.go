package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"nodegate/internal/byoh/fleet"
	"nodegate/internal/doctor/redact"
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
		config, err := chosenCluster(files, overrides)
		if err != nil {
			return errors.New(new(redact.Redactor).Text(err.Error())) // client-go quotes what it turns down, keys included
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

func chosenCluster(files *clientcmd.ClientConfigLoadingRules, overrides *clientcmd.ConfigOverrides) (*rest.Config, error) {
	merged, err := files.Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*merged, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is chosen in %v; name the management cluster with --kubeconfig and --context", files.GetLoadingPrecedence())
	}
	return config, err
}
