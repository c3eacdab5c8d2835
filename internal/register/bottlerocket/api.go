package bottlerocket

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"nodegate/internal/fetch"
)

// Keys of the settings that the agent writes.
const (
	keyProviderID = "settings.kubernetes.provider-id"
	keyStandalone = "settings.kubernetes.standalone-mode"
)

// readKeys is all that is asked for: the whole of the settings holds every secret of the host.
var readKeys = []string{
	keyProviderID, keyStandalone,
	"settings.kubernetes.api-server", "settings.kubernetes.cluster-certificate", "settings.kubernetes.bootstrap-token",
	"settings.kubernetes.authentication-mode", "settings.kubernetes.hostname-override", "settings.kubernetes.cloud-provider",
	"settings.kubernetes.static-pods.kube-apiserver.enabled", "settings.host-containers.kubeadm-bootstrap.enabled",
	"settings.kubernetes.container-runtime-endpoint", "settings.network.hostname", "settings.autoscaling.should-wait",
}

// settings holds a token, and must never be logged.
type settings struct {
	Kubernetes struct {
		writable
		APIServer        string                            `json:"api-server"`
		Certificate      string                            `json:"cluster-certificate"`
		Token            string                            `json:"bootstrap-token"`
		Authentication   string                            `json:"authentication-mode"`
		HostnameOverride string                            `json:"hostname-override"`
		CloudProvider    string                            `json:"cloud-provider"`
		RuntimeEndpoint  string                            `json:"container-runtime-endpoint"`
		StaticPods       map[string]struct{ Enabled bool } `json:"static-pods"`
	}
	HostContainers map[string]struct{ Enabled bool } `json:"host-containers"`
	Network        struct{ Hostname string }
	Autoscaling    struct {
		ShouldWait bool `json:"should-wait"`
	}
}

func (s settings) usesIAM() bool { return s.Kubernetes.Authentication == "aws" }

// ownedElsewhere reports whether standalone-mode is EKS Anywhere's. Its container turns itself off when it is done,
// and on an etcd machine it leaves kubelet standalone for good, with no endpoint.
func (s settings) ownedElsewhere() bool {
	container, present := s.HostContainers["kubeadm-bootstrap"]
	return container.Enabled || (present && s.Kubernetes.APIServer == "")
}

// writable is the part of settings.kubernetes that the agent may change.
type writable struct {
	ProviderID string `json:"provider-id,omitempty"`
	Standalone *bool  `json:"standalone-mode,omitempty"`
}

func (w writable) standalone() bool { return w.Standalone != nil && *w.Standalone }

// within reports whether the live settings already say all that w does.
func (w writable) within(live writable) bool {
	return (w.ProviderID == "" || w.ProviderID == live.ProviderID) && (w.Standalone == nil || *w.Standalone == live.standalone())
}

var errLockedDown = errors.New("as it does after `apiclient lockdown`")

const apiTimeout = 5 * time.Second

func (c Container) readSettings(ctx context.Context) (settings, error) {
	var s settings
	reply, err := c.callAPI(ctx, http.MethodGet, "/settings", url.Values{"keys": {strings.Join(readKeys, ",")}}, nil)
	if err == nil && json.Unmarshal(reply, &s) != nil {
		err = errors.New("the settings API's reply does not parse") // the parser's error may quote it
	}
	return s, err
}

// set commits and applies one change, unless it is live already: an equal value would still restart kubelet.
func (c Container) set(ctx context.Context, transaction string, change writable) error {
	if live, err := c.readSettings(ctx); err != nil || change.within(live.Kubernetes.writable) {
		return err
	}
	body, err := json.Marshal(map[string]writable{"kubernetes": change})
	if err != nil {
		return err
	}
	// A transaction of its own commits nobody else's pending changes. The name is fixed, so a crash leaves none to pile up.
	tx := url.Values{"tx": {transaction}}
	if _, err := c.callAPI(ctx, http.MethodPatch, "/settings", tx, body); err != nil {
		return err
	}
	_, commitErr := c.callAPI(ctx, http.MethodPost, "/tx/commit_and_apply", tx, nil)
	// Only the live value tells: a lost reply or a 422 may follow a commit that worked, and a later commit may have won.
	live, err := c.readSettings(ctx)
	switch {
	case err == nil && change.within(live.Kubernetes.writable):
		return nil
	case commitErr == nil && err == nil:
		return fmt.Errorf("transaction %s was committed, and then overwritten", transaction)
	}
	return errors.Join(commitErr, err)
}

// apply renders a live key again, and restarts what depends on it. Without a key it would restart this very container.
func (c Container) apply(ctx context.Context, key string) error {
	_, err := c.callAPI(ctx, http.MethodPost, "/tx/apply", url.Values{"keys": {key}}, nil)
	return err
}

func (c Container) callAPI(ctx context.Context, method, path string, query url.Values, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	request := fetch.Request{Method: method, URL: "http://localhost" + path + "?" + query.Encode(), Body: string(body)}
	request.Header = http.Header{"Content-Type": {"application/json"}}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", c.LiveSocket())
	}}
	code, reply, err := request.Do(ctx, transport.RoundTrip)
	switch {
	case err != nil:
		return nil, fmt.Errorf("settings API: %s %s: %w", method, path, err)
	case code == http.StatusInternalServerError:
		return nil, fmt.Errorf("settings API: %s %s answered %d, %w", method, path, code, errLockedDown)
	case code/100 != 2: // the text of an error may quote settings
		return nil, fmt.Errorf("settings API: %s %s answered %d", method, path, code)
	}
	return reply, nil
}
