package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodegate/test/lab"
)

// byohController is a stand-in for the providerID step of BYOH's machine controller.
type byohController struct {
	server, userAgent string
	// looksFirst is true from v0.1.1 on.
	looksFirst bool
}

// newBYOHController puts it behind a proxy that applies the first patch and drops the reply.
func newBYOHController(t *testing.T, c *lab.Cluster, version string) byohController {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.Endpoint})
	proxy.Transport = c.Transport()
	var dropped atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch && !dropped.Swap(true) {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return byohController{server: server.URL, userAgent: "byoh/" + version, looksFirst: version != "v0.1.0"}
}

// reconcile returns the ID that the machine would get.
func (b byohController) reconcile(host string) (string, error) {
	var node corev1.Node
	if err := b.call(http.MethodGet, host, "", &node); err != nil {
		return "", err
	}
	if id := node.Spec.ProviderID; b.looksFirst && id != "" {
		if !regexp.MustCompile("byoh://" + host + "/.+").MatchString(id) {
			return "", errors.New("invalid format for node.Spec.ProviderID")
		}
		return id, nil
	}
	id := "byoh://" + host + "/" + strings.ToLower(rand.Text()[:6])
	return id, b.call(http.MethodPatch, host, fmt.Sprintf(`{"spec":{"providerID":%q}}`, id), &node)
}

func (b byohController) call(method, host, body string, node *corev1.Node) error {
	req, _ := http.NewRequest(method, b.server+"/api/v1/nodes/"+host, strings.NewReader(body))
	req.Header = http.Header{"Content-Type": {"application/merge-patch+json"}, "User-Agent": {b.userAgent}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, _ := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return errors.New(string(reply))
	}
	return json.Unmarshal(reply, node)
}

func (b byohController) writes(c *lab.Cluster) (count int) {
	for _, event := range c.First.Audit() {
		if event.UserAgent == b.userAgent {
			count++ // the audit policy logs nothing of an administrator's but writes to Nodes
		}
	}
	return count
}

func TestLostPatch(t *testing.T) {
	runScenarios(t, newCluster(t), map[string]scenario{
		"without-agent": func(t *testing.T, c *lab.Cluster, w *lab.Host) {
			controller := newBYOHController(t, c, "v0.1.0")
			c.Join(w)
			c.FirstEvent(w.Name)
			if _, err := controller.reconcile(w.Name); err == nil {
				t.Fatal("the first reply was not lost")
			}
			_, err := controller.reconcile(w.Name)
			contains(t, "the retry's error", fmt.Sprint(err), `node updates may not change providerID except from \"\" to valid`)
			lab.Eventually(t, "both writes are in the audit log", func() bool { return controller.writes(c) == 2 })
		},
		"reused": func(t *testing.T, c *lab.Cluster, w *lab.Host) {
			controller := newBYOHController(t, c, "v0.5.0")
			w.InstallAgent(tinyWindow)
			c.Join(w)
			id := registeredWithID(t, c, w.Name)
			daemon := w.Run("systemctl show -P MainPID nodegate")
			for round := 0; ; round++ {
				lab.Eventually(t, "the Node exists", func() bool { return c.Node(w.Name) != nil })
				got, err := controller.reconcile(w.Name)
				if err != nil || got != id {
					t.Fatalf("round %d: the controller got %q, %v; want %s", round, got, err, id)
				}
				if round == 5 {
					break
				}
				rejoin(c, w)
			}
			equal(t, "the controller's writes", controller.writes(c), 0)
			equal(t, "the daemon's PID", w.Run("systemctl show -P MainPID nodegate"), daemon)
		},
	})
}
