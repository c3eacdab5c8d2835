package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

// apiClient speaks plain JSON as the cluster's administrator, from the switch.
type apiClient struct {
	kubeconfig []byte
	server     string
	http       *http.Client
}

func newAPIClient(l *Lab, kubeconfig []byte) *apiClient {
	config := value(clientcmd.RESTConfigFromKubeConfig(kubeconfig))(l.T)
	tlsConfig := value(rest.TLSConfigFor(config))(l.T)
	transport := &http.Transport{
		DialContext: l.Switch.Dial, TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true,
		// A moved VIP or a powered-off host leaves a connection hanging.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 3 * time.Second},
	}
	l.T.Cleanup(transport.CloseIdleConnections)
	return &apiClient{kubeconfig: kubeconfig, server: config.Host, http: &http.Client{Transport: transport}}
}

func (a *apiClient) open(ctx context.Context, method, path, body string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, a.server+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch && strings.Contains(path, ".x-k8s.io/") { // a custom resource takes no strategic merge
		req.Header.Set("Content-Type", "application/merge-patch+json")
	} else if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	return a.http.Do(req)
}

// Transport reaches the apiserver as its administrator.
func (c *Cluster) Transport() http.RoundTripper { return c.api.http.Transport }

// Call makes one request, with a body in YAML or JSON, and repeats it while the cluster gives no answer.
func (c *Cluster) Call(method, path, body string) (code int, reply []byte) {
	c.T.Helper()
	if body != "" {
		body = string(value(yaml.YAMLToJSON([]byte(body)))(c.T))
	}
	Eventually(c.T, "an answer to "+method+" "+path, func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		resp, err := c.api.open(ctx, method, path, body)
		if err != nil {
			return false
		}
		defer resp.Body.Close()
		code = resp.StatusCode
		reply, err = io.ReadAll(resp.Body)
		// An apiserver that has just started forbids everything until it has read the RBAC rules.
		return err == nil && code < 500 && code != http.StatusTooManyRequests && code != http.StatusForbidden
	})
	return code, reply
}

// Must is Call for a request that has to succeed.
func (c *Cluster) Must(method, path, body string) {
	c.T.Helper()
	if code, reply := c.Call(method, path, body); code >= 300 {
		c.T.Fatalf("%s %s: %d %s", method, path, code, reply)
	}
}

// Get reads an object, and reports whether it exists. into may be nil.
func (c *Cluster) Get(path string, into any) bool {
	c.T.Helper()
	code, reply := c.Call(http.MethodGet, path, "")
	if code == http.StatusOK && into != nil {
		must(c.T, json.Unmarshal(reply, into))
	}
	return code == http.StatusOK
}

// Node returns nil if there is none of that name.
func (c *Cluster) Node(name string) *corev1.Node {
	c.T.Helper()
	node := &corev1.Node{}
	if !c.Get("/api/v1/nodes/"+name, node) {
		return nil
	}
	return node
}

// CreateNode leaves a Node behind, as an earlier tenant of that name would have.
func (c *Cluster) CreateNode(name, providerID string) {
	c.T.Helper()
	c.Must(http.MethodPost, "/api/v1/nodes", fmt.Sprintf("{metadata: {name: %s}, spec: {providerID: %q}}", name, providerID))
}

// DeleteNode deletes a Node, if it exists.
func (c *Cluster) DeleteNode(name string) { c.Call(http.MethodDelete, "/api/v1/nodes/"+name, "") }

// SetProviderID patches a Node's ID, as a controller does.
func (c *Cluster) SetProviderID(node, id string) {
	c.T.Helper()
	c.Must(http.MethodPatch, "/api/v1/nodes/"+node, fmt.Sprintf("{spec: {providerID: %q}}", id))
}

// MarkUnreachable does at once what the node controller does a minute after kubelet has gone. Until then, kubeadm refuses the Node's name.
func (c *Cluster) MarkUnreachable(node string) {
	c.T.Helper()
	c.Must(http.MethodPatch, "/api/v1/nodes/"+node+"/status", "{status: {conditions: [{type: Ready, status: Unknown}]}}")
}

// AwaitReadyInThisBoot waits until the host's Node is Ready by a report of its present boot.
func (c *Cluster) AwaitReadyInThisBoot(h *Host) {
	c.T.Helper()
	boot := h.Run("cat /proc/sys/kernel/random/boot_id")
	Eventually(c.T, h.Name+" is Ready in this boot", func() bool {
		node := c.Node(h.Name)
		return node != nil && node.Status.NodeInfo.BootID == boot && ConditionOf(node, "Ready").Status == corev1.ConditionTrue
	})
}

// Condition is the zero value if the Node or the condition is missing.
func (c *Cluster) Condition(node, kind string) corev1.NodeCondition {
	c.T.Helper()
	return ConditionOf(c.Node(node), kind)
}

// ConditionOf is the zero value if the Node or the condition is missing.
func ConditionOf(node *corev1.Node, kind string) corev1.NodeCondition {
	if node != nil {
		for _, condition := range node.Status.Conditions {
			if string(condition.Type) == kind {
				return condition
			}
		}
	}
	return corev1.NodeCondition{}
}

// AwaitCondition waits until a Node's condition has that status.
func (c *Cluster) AwaitCondition(node, kind string, status corev1.ConditionStatus) {
	c.T.Helper()
	Eventually(c.T, fmt.Sprintf("%s has %s=%s", node, kind, status), func() bool { return c.Condition(node, kind).Status == status })
}

// Events returns the Events about a Node.
func (c *Cluster) Events(node string) []corev1.Event {
	var list corev1.EventList
	c.Get("/api/v1/events?fieldSelector=involvedObject.name="+node, &list)
	return list.Items
}
