package byoh

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodegate/internal/check"
	"nodegate/internal/kube"
)

// wakeAnnotation has the time at which the agent last told BYOH that the Node exists.
const wakeAnnotation = "nodegate/node-registered"

var errMissing = errors.New("there is none for this machine")

// Client talks about one ByoHost.
type Client struct {
	Target
	*kube.Client
	// namespace is where the ByoHost was found.
	namespace string
}

// Connect finds the ByoHost. The client explains an error too.
func Connect(ctx context.Context, target Target, dial kube.DialFunc) (c *Client, err error) {
	c = &Client{Target: target}
	if c.Client, err = kube.NewClient(ctx, target.Endpoint, dial, false); err == nil {
		c.namespace, err = c.findNamespace(ctx)
	}
	return c, err
}

// findNamespace has to search, because the host agent has its namespace from a flag, not from its kubeconfig.
func (c *Client) findNamespace(ctx context.Context) (string, error) {
	if c.Namespace != "" {
		return c.Namespace, nil
	}
	// Version 0 is served from the apiserver's cache. Otherwise each host would have every ByoHost read from etcd.
	named, err := kube.Read[kube.List[*Host]](ctx, c.ByName(API+"/byohosts", c.Name).Param("resourceVersion", "0"))
	host := own(named.Items, localMACs())
	switch {
	case apierrors.IsForbidden(err): // the access has been narrowed to one namespace, and this is the host agent's default
		return metav1.NamespaceDefault, nil
	case err != nil:
		return "", err
	case host == nil:
		return "", errMissing
	}
	return host.Metadata.Namespace, nil
}

func localMACs() (macs []string) {
	links, _ := net.Interfaces() // without them the ByoHost is reported as missing, and the remedy names its namespace
	for _, link := range links {
		macs = append(macs, link.HardwareAddr.String())
	}
	return macs
}

func (c *Client) collection() string { return API + "/namespaces/" + c.namespace + "/byohosts" }

// Get reads the ByoHost from etcd, whatever a watch has shown.
func (c *Client) Get(ctx context.Context) (*Host, error) {
	host, err := kube.Read[Host](ctx, c.Request(http.MethodGet, c.collection(), c.Name))
	return &host, err
}

// patch applies only to the version of the ByoHost that it was decided on.
type patch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Status struct {
		Conditions []json.RawMessage `json:"conditions"`
	} `json:"status,omitzero"`
}

func (c *Client) send(ctx context.Context, seen *Host, subresource string, p patch) error {
	p.Metadata.ResourceVersion = seen.Metadata.ResourceVersion
	return kube.Write(ctx, c.Request(http.MethodPatch, c.collection(), c.Name, subresource), types.MergePatchType, p)
}

// SetReport writes the agent's condition, or deletes it if the report is zero.
//
// The list can only be written whole. Written from an old version, it could take away the host agent's record of its
// success, and the host would be bootstrapped again. The patch's resourceVersion rules that out.
func (c *Client) SetReport(ctx context.Context, seen *Host, r Report) error {
	var p patch
	p.Status.Conditions = slices.DeleteFunc(append([]json.RawMessage{}, seen.Status.Conditions...), func(raw json.RawMessage) bool {
		return decode(raw).Type == ConditionType
	})
	if r != (Report{}) {
		raw, err := json.Marshal(r.condition())
		if err != nil {
			return err
		}
		p.Status.Conditions = append(p.Status.Conditions, raw)
	}
	return c.send(ctx, seen, "status", p)
}

// Wake changes the ByoHost, which makes BYOH look for the Node now.
func (c *Client) Wake(ctx context.Context, seen *Host) error {
	return c.annotate(ctx, seen, new(time.Now().UTC().Format(time.RFC3339Nano)))
}

func (c *Client) annotate(ctx context.Context, seen *Host, value *string) error {
	var p patch
	p.Metadata.Annotations = map[string]*string{wakeAnnotation: value}
	return c.send(ctx, seen, "", p)
}

// Withdraw takes the agent's condition and annotation off the ByoHost, since nothing would keep them true.
func (c *Client) Withdraw(ctx context.Context) error {
	const tries = 5
	for range tries {
		host, err := c.Get(ctx)
		switch {
		case err != nil:
			return err
		case host.Report() != (Report{}):
			err = c.SetReport(ctx, host, Report{})
		case host.Metadata.Annotations[wakeAnnotation] != "":
			err = c.annotate(ctx, host, nil)
		default:
			return nil
		}
		if err != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return errors.New("it keeps changing")
}

// Explain turns one of the client's errors into a warning.
func (c *Client) Explain(err error) check.Check {
	reason := check.ManagementUnreachable
	if kube.Denied(err) {
		reason = check.ManagementAccessDenied
	} else if errors.Is(err, errMissing) {
		reason = check.ByoHostMissing
	}
	return check.Warn(reason, "ByoHost %s at %s: %s", c.Name, c.Endpoint.URL, c.Describe(err))
}
