package health

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"

	"nodegate/internal/check"
	"nodegate/internal/lazy"
)

const maxReadyz = 64 << 10

var failedCheck = lazy.Regexp(`(?m)^\[-\]([\w./-]{1,80}) failed`)

// answer is a reply that is no evidence of a fault.
type answer struct {
	result   check.Check
	identity string
}

type reply struct {
	code   int
	body   []byte
	issuer string
	// fromAPIServer says that it has an Audit-Id, which an apiserver puts on every answer.
	fromAPIServer bool
	// noCredential says why the request was anonymous, which may do.
	noCredential error
}

func (c *endpointConn) get(ctx context.Context, path string) (r reply, err error) {
	e := c.target.Endpoint
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL+path, nil)
	if err != nil {
		return r, err
	}
	req.Header.Set("User-Agent", "nodegate")
	r.noCredential = e.Authorize(req)
	resp, err := c.conn.RoundTrip(req)
	if err != nil {
		return r, err
	}
	defer resp.Body.Close()
	r.code, r.issuer, r.fromAPIServer = resp.StatusCode, issuer(resp.TLS), resp.Header.Get("Audit-Id") != ""
	r.body, err = io.ReadAll(io.LimitReader(resp.Body, maxReadyz))
	c.closing = resp.Close || len(r.body) == maxReadyz
	return r, err
}

func (c *endpointConn) readyz(ctx context.Context) (answer, error) {
	e := c.target.Endpoint
	r, err := c.get(ctx, "/readyz")
	if err != nil {
		return answer{}, err
	}
	body, noCredential := r.body, r.noCredential
	identity := e.Address() + " " + r.issuer
	// An apiserver that has just started forbids everything for a moment, so an answer that hides its readiness has another identity.
	switch code := r.code; {
	case code == http.StatusOK && strings.TrimSpace(string(body)) == "ok":
		return answer{check.Pass(check.Endpoint, "%s is ready", e.URL), identity}, nil
	case noCredential != nil && (code == http.StatusUnauthorized || code == http.StatusForbidden):
		return answer{check.Warn(check.CredentialUnavailable, "%s answers, but %v", e.URL, noCredential), identity + " denied"}, nil
	case e.HasCredential() && code == http.StatusForbidden:
		return answer{check.Warn(check.Forbidden, "%s answers, but kubelet's credential may not ask whether it is ready (403)", e.URL), identity + " denied"}, nil
	case e.HasCredential() && e.CA != "" && !failedCheck().Match(body) && (code == http.StatusNotFound || code == http.StatusOK || c.proxyPassesOnlyTheAPI(ctx, r)):
		return answer{check.Warn(check.BadResponse, "%s has the cluster's certificate, but does not pass /readyz on to an apiserver (%d)", e.URL, code), identity + " denied"}, nil
	case code == http.StatusUnauthorized:
		e.Refused()
	}
	bad := &badAnswer{status: r.code}
	for _, match := range failedCheck().FindAllStringSubmatch(string(body), -1) {
		bad.failed = append(bad.failed, match[1])
	}
	return answer{}, bad
}

// proxyPassesOnlyTheAPI tells a proxy with no route for /readyz from a proxy with no apiserver: either may answer 503.
func (c *endpointConn) proxyPassesOnlyTheAPI(ctx context.Context, readyz reply) bool {
	if readyz.fromAPIServer || readyz.code == http.StatusTooManyRequests {
		return false
	}
	if c.closing {
		if c.redials++; c.connect(ctx) != nil {
			return false
		}
		defer func() { c.closing = true }() // the next /readyz would close this connection too, and need another
	}
	api, err := c.get(ctx, "/api")
	c.closing = c.closing || err != nil
	return err == nil && api.code == http.StatusOK && api.fromAPIServer
}

// issuer is the same for every apiserver of one cluster. It ties samples taken ahead of the join,
// perhaps without the CA, to the cluster that kubelet's CA later vouches for.
func issuer(state *tls.ConnectionState) string {
	if state == nil || len(state.PeerCertificates) == 0 {
		return ""
	}
	leaf := state.PeerCertificates[0]
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, leaf.RawIssuer, leaf.AuthorityKeyId)))
}
