// Package fleet lists every BYOH host, as the management cluster shows it.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
)

const (
	pageSize = "500"
	// pageTimeout allows for a page of a few megabytes on a slow link, and for a login in a browser.
	pageTimeout = 2 * time.Minute

	// A host has this phase and reason if nodegate does not report on it.
	unknownPhase gate.Phase   = "Unknown"
	notReported  check.Reason = "NotReported"
)

// Fleet is every host. Its JSON is a public contract.
type Fleet struct {
	Hosts []Host `json:"hosts"`
	// Warning says why the Machines could not be read, if they could not.
	Warning string `json:"warning,omitempty"`
}

// Host is one ByoHost.
type Host struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	Phase     gate.Phase   `json:"phase"`
	Ready     bool         `json:"ready"`
	Reason    check.Reason `json:"reason"`
	Message   string       `json:"message"`
	Remedy    string       `json:"remedy"`
	// Since is when the phase or the readiness last changed, by the host's clock.
	Since      time.Time `json:"since,omitzero"`
	Seconds    float64   `json:"seconds"`
	Cluster    string    `json:"cluster"`
	Machine    string    `json:"machine"`
	ProviderID string    `json:"providerID"`
}

type machine struct {
	Metadata struct{ Namespace, Name string }
	Spec     struct {
		InfrastructureRef kube.Reference
		ProviderID        string
	}
}

// List reads the hosts of one namespace, or of all namespaces if namespace is empty. Held hosts come first, the longest
// held on top.
func List(ctx context.Context, client *rest.RESTClient, namespace string) (Fleet, error) {
	fleet := Fleet{Hosts: []Host{}}
	type key struct{ namespace, name string }
	claims := map[key]int{}
	err := each(ctx, client, byoh.API, namespace, "byohosts", func(h *byoh.Host) {
		if ref := h.Status.MachineRef; h.Claimed() {
			claims[key{ref.Namespace, ref.Name}] = len(fleet.Hosts)
		}
		fleet.Hosts = append(fleet.Hosts, hostOf(h))
	})
	if err != nil {
		return fleet, fmt.Errorf("listing ByoHosts: %w", err)
	}
	// A host that is claimed from another namespace, or whose Machine is gone, keeps the name of its ByoMachine.
	err = each(ctx, client, "/apis/cluster.x-k8s.io/v1beta1", namespace, "machines", func(m *machine) {
		if i, found := claims[key{m.Metadata.Namespace, m.Spec.InfrastructureRef.Name}]; found && m.Spec.InfrastructureRef.Kind == "ByoMachine" {
			host := &fleet.Hosts[i]
			host.Machine, host.ProviderID = m.Metadata.Name, cmp.Or(m.Spec.ProviderID, host.ProviderID)
		}
	})
	if err != nil {
		fleet.Warning = fmt.Sprintf("ByoMachines are shown in place of Machines, which could not be listed: %v", err)
	}
	slices.SortFunc(fleet.Hosts, func(a, b Host) int {
		order := cmp.Compare(a.rank(), b.rank())
		if order == 0 && !a.Ready {
			order = a.Since.Compare(b.Since)
		}
		return cmp.Or(order, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return fleet, ctx.Err()
}

func hostOf(h *byoh.Host) Host {
	r := h.Report()
	host := Host{
		Namespace: h.Metadata.Namespace, Name: h.Metadata.Name, Phase: cmp.Or(r.Phase, unknownPhase), Ready: r.Ready,
		Reason: cmp.Or(r.Reason, notReported), Message: r.Message, Remedy: r.Remedy, Since: r.Since.UTC(), ProviderID: r.ProviderID,
		Cluster: h.Metadata.Labels["cluster.x-k8s.io/cluster-name"], Machine: h.Status.MachineRef.Name,
	}
	if !r.Since.IsZero() {
		host.Seconds = max(0, time.Since(r.Since)).Truncate(time.Second).Seconds()
	}
	return host
}

func (h Host) rank() int {
	return slices.Index([]bool{h.Phase.Holding(), !h.Ready && h.Reason != notReported, !h.Ready, true}, true)
}

func each[T any](ctx context.Context, client *rest.RESTClient, api, namespace, resource string, visit func(*T)) error {
	if namespace != "" {
		api += "/namespaces/" + namespace
	}
	for next := ""; ; {
		limited, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := kube.Decode[kube.List[T]](client.Get().AbsPath(api, resource).Param("limit", pageSize).Param("continue", next).Do(limited))
		cancel()
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if next = page.Metadata.Continue; err != nil || next == "" {
			return err
		}
	}
}
