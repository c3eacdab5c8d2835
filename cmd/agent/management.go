package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"nodegate/internal/byoh/fleet"
	"nodegate/internal/doctor/redact"
	"nodegate/internal/kube"
)

// management is the flags that choose a management cluster and its hosts, as kubectl's would.
type management struct {
	files               *clientcmd.ClientConfigLoadingRules
	overrides           clientcmd.ConfigOverrides
	namespace, selector string
}

func managementFlags(cmd *cobra.Command) *management {
	m, flags := &management{files: clientcmd.NewDefaultClientConfigLoadingRules()}, cmd.PersistentFlags()
	m.files.MigrationRules = nil // they would copy an old kubeconfig
	flags.StringVar(&m.files.ExplicitPath, "kubeconfig", "", "the management cluster's kubeconfig (default as for kubectl)")
	flags.StringVar(&m.overrides.CurrentContext, "context", "", "a context of that kubeconfig")
	flags.StringVarP(&m.namespace, "namespace", "n", "", "only this namespace")
	flags.StringVarP(&m.selector, "selector", "l", "", "only the ByoHosts whose labels match, such as pool=workers")
	flags.BoolP("all-namespaces", "A", false, "all namespaces, which is the default")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	return m
}

func (m *management) scope() (fleet.Scope, error) {
	selector, err := labels.Parse(m.selector)
	switch {
	case err != nil:
		return fleet.Scope{}, fmt.Errorf("--selector: %w", err)
	case selector.Empty() && m.selector != "": // it would match every host
		return fleet.Scope{}, errors.New("--selector is blank")
	}
	if faults := validation.IsDNS1123Label(m.namespace); m.namespace != "" && len(faults) > 0 {
		return fleet.Scope{}, fmt.Errorf("--namespace: %s", strings.Join(faults, "; "))
	}
	config, err := m.config()
	if err != nil {
		return fleet.Scope{}, errors.New(new(redact.Redactor).Text(err.Error())) // client-go quotes what it turns down, keys included
	}
	client, err := kube.RESTClient(*config)
	return fleet.Scope{Client: client, Namespace: m.namespace, Selector: m.selector}, err
}

// config is that of the pod's service account, if this is a pod that has no kubeconfig.
func (m *management) config() (*rest.Config, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(m.files, &m.overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is chosen in %v; name the management cluster with --kubeconfig and --context", m.files.GetLoadingPrecedence())
	}
	return config, err
}
