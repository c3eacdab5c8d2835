package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	authentication "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
)

// UnmappedRole is an IAM role that the cluster does not know. Any other stands for the Node of its name.
const UnmappedRole = "unmapped"

// serveIAM plays EKS's token webhook, for the tokens of the stand-in aws-iam-authenticator. It returns the apiserver's config for it.
func (l *Lab) serveIAM() string {
	url := l.serve(func(w http.ResponseWriter, r *http.Request) {
		var review authentication.TokenReview
		_ = json.NewDecoder(r.Body).Decode(&review) // without a token, it is refused
		rest, isIAM := strings.CutPrefix(review.Spec.Token, "k8s-aws-v1.")
		role, expiry, _ := strings.Cut(rest, ".")
		if expires, _ := strconv.ParseInt(expiry, 10, 64); isIAM && role != UnmappedRole && time.Now().Unix() <= expires {
			review.Status.Authenticated = true
			review.Status.User = authentication.UserInfo{Username: "system:node:" + role, Groups: []string{"system:bootstrappers", "system:nodes"}}
		}
		_ = json.NewEncoder(w).Encode(review)
	})
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Config, current-context: iam, contexts: [{name: iam, context: {cluster: iam}}],
  clusters: [{name: iam, cluster: {server: %q}}]}
`, url)
}

// ServeMetadata plays EC2's metadata service for one instance, and returns its URL.
func (l *Lab) ServeMetadata(zone, instance string) string {
	answers := map[string]string{"api/token": "session", "meta-data/placement/availability-zone": zone, "meta-data/instance-id": instance}
	return l.serve(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, answers[strings.TrimPrefix(r.URL.Path, "/latest/")])
	})
}

func (l *Lab) serve(handler http.HandlerFunc) (url string) {
	server, listener := &http.Server{Handler: handler}, l.Switch.Listen(l.T, Gateway+":0")
	go func() { _ = server.Serve(listener) }()
	l.T.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}

// InitializeNode waits for a Node, and does a cloud controller's part: it removes the taint that --cloud-provider=external brings.
func (c *Cluster) InitializeNode(name string) {
	c.T.Helper()
	c.FirstEvent(name)
	Eventually(c.T, "Node "+name+" is initialized", func() bool {
		node := c.Node(name)
		taints := slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "node.cloudprovider.kubernetes.io/uninitialized" })
		patch := fmt.Sprintf(`{"metadata":{"resourceVersion":%q},"spec":{"taints":%s}}`, node.ResourceVersion, value(json.Marshal(taints))(c.T))
		code, _ := c.Call(http.MethodPatch, "/api/v1/nodes/"+name, patch)
		return code == http.StatusOK
	})
}
