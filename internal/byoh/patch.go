package byoh

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"nodegate/internal/kube"
)

// patch is every write to a ByoHost. It applies only to the version that it was decided on.
type patch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Status struct {
		Conditions []json.RawMessage `json:"conditions"`
	} `json:"status,omitzero"`
}

// withConditions puts those conditions in place of all that have the replaced types.
//
// The list can only be written whole. Written from an old version, it could take away the host agent's record of its
// success, and the host would be bootstrapped again. The patch's resourceVersion rules that out.
func (h *Host) withConditions(conditions []Condition, replaced ...string) (p patch) {
	p.Metadata.ResourceVersion = h.Metadata.ResourceVersion
	p.Status.Conditions = []json.RawMessage{}
	for _, c := range h.Status.Conditions {
		if !slices.Contains(replaced, c.Type) {
			p.Status.Conditions = append(p.Status.Conditions, c.raw)
		}
	}
	for _, c := range conditions {
		raw, _ := json.Marshal(c) // text and a time always encode
		p.Status.Conditions = append(p.Status.Conditions, raw)
	}
	return p
}

// withMetadata sets labels and annotations. An empty value deletes its key.
func (h *Host) withMetadata(labels, annotations map[string]string) (p patch) {
	changes := func(values map[string]string) map[string]*string {
		changed := map[string]*string{}
		for key, value := range values {
			changed[key] = nil
			if value != "" {
				changed[key] = &value
			}
		}
		return changed
	}
	p.Metadata.ResourceVersion, p.Metadata.Labels, p.Metadata.Annotations = h.Metadata.ResourceVersion, changes(labels), changes(annotations)
	return p
}

func (p patch) send(ctx context.Context, request *rest.Request) error {
	return kube.Write(ctx, request, types.MergePatchType, p)
}
