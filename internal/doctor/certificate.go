package doctor

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodegate/internal/check"
	"nodegate/internal/gate"
	"nodegate/internal/kube"
	"nodegate/internal/lazy"
)

// certificateRequest is as much of a CertificateSigningRequest as is needed.
type certificateRequest struct {
	Metadata struct {
		Name              string
		CreationTimestamp metav1.Time
	}
	Spec   struct{ Request []byte }
	Status struct {
		Conditions  []struct{ Type, Reason, Message string }
		Certificate []byte
	}
}

// listRequests returns the signing requests for this Node's client certificate, oldest first. A bootstrap token may list
// them.
func listRequests(ctx context.Context, h Host) ([]certificateRequest, error) {
	if h.Cluster.URL == "" || h.Situation == gate.FirstControlPlane {
		return nil, nil
	}
	client, err := kube.NewClient(ctx, h.Cluster, h.Network.Dial, false)
	if err != nil {
		return nil, err
	}
	list, err := kube.Read[struct{ Items []certificateRequest }](ctx, client.Request(http.MethodGet, "/apis/certificates.k8s.io/v1/certificatesigningrequests").
		Param("fieldSelector", "spec.signerName=kubernetes.io/kube-apiserver-client-kubelet"))
	ours := slices.DeleteFunc(list.Items, func(r certificateRequest) bool {
		block, _ := pem.Decode(r.Spec.Request)
		if block == nil {
			return true
		}
		request, err := x509.ParseCertificateRequest(block.Bytes)
		return err != nil || request.Subject.CommonName != "system:node:"+h.NodeName
	})
	slices.SortFunc(ours, func(a, b certificateRequest) int {
		return a.Metadata.CreationTimestamp.Compare(b.Metadata.CreationTimestamp.Time)
	})
	return ours, err
}

// signing is far longer than a controller manager takes to approve and sign a request.
const signing = 10 * time.Second

var requestFailed = lazy.Regexp(`Failed while requesting a signed certificate`)

// certificatePending is for a joining kubelet that runs, reaches the apiserver, and still has no certificate.
func (j *judge) certificatePending() check.Check {
	if (!j.Situation.Joining() && j.Rejoin == "") || j.Situation == gate.FirstControlPlane || j.Held || !j.checks.Get(check.Endpoint).OK {
		return check.Check{}
	}
	if j.kubelet.state.value.Age < signing {
		return check.Fail(check.KubeletStarting, "kubelet is asking for its certificate")
	}
	var latest certificateRequest
	if n := len(j.requests.value); n > 0 {
		latest = j.requests.value[n-1]
	}
	name, conditions := latest.Metadata.Name, latest.Status.Conditions
	switch refusal := j.recent().find(requestFailed()); {
	case name == "" && refusal.Text != "":
		return check.Fail(check.KubeletCertificatePending, "kubelet cannot ask for its certificate: %s", j.quote(refusal.Said()))
	case name == "" || len(latest.Status.Certificate) > 0:
		return check.Fail(check.KubeletStarting, "kubelet has run for %s, and has no certificate yet", j.kubelet.state.value.Age.Round(time.Second))
	case len(conditions) == 0:
		return check.Fail(check.KubeletCertificatePending, "kubelet's certificate request %s has not been approved", name).
			Advise("If no other host is joining under this name, run `kubectl certificate approve %s`. For later joins, check kube-controller-manager, and that the token's group is in the binding kubeadm:node-autoapprove-bootstrap.", name)
	case len(conditions) == 1 && conditions[0].Type == "Approved":
		return check.Fail(check.KubeletCertificatePending, "kubelet's certificate request %s is approved, and nothing has signed it", name)
	}
	last := conditions[len(conditions)-1]
	return check.Fail(check.KubeletCertificatePending, "kubelet's certificate request %s is %s: %s", name, last.Type, j.quote(last.Reason+" "+last.Message))
}
