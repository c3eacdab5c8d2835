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

func (p *Prober) readyz(ctx context.Context, conn *http.ClientConn) (answer, error) {
	e := p.target.Endpoint
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL+"/readyz", nil)
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("User-Agent", "nodegate")
	noCredential := e.Authorize(req) // anonymous access may do
	resp, err := conn.RoundTrip(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReadyz))
	if err != nil {
		return answer{}, err
	}
	if resp.Close {
		p.drop(conn) // an announced close is no reset
	}
	identity := e.Address() + " " + issuer(resp.TLS)
	// An apiserver that has just started forbids everything for a moment, so an answer that hides its readiness has another identity.
	switch code := resp.StatusCode; {
	case code == http.StatusOK && strings.TrimSpace(string(body)) == "ok":
		return answer{check.Pass(check.Endpoint, "%s is ready", e.URL), identity}, nil
	case noCredential != nil && (code == http.StatusUnauthorized || code == http.StatusForbidden):
		return answer{check.Warn(check.CredentialUnavailable, "%s answers, but %v", e.URL, noCredential), identity + " denied"}, nil
	case e.HasCredential() && code == http.StatusForbidden:
		return answer{check.Warn(check.Forbidden, "%s answers, but kubelet's credential may not ask whether it is ready (403)", e.URL), identity + " denied"}, nil
	case e.HasCredential() && e.CA != "" && !failedCheck().Match(body) && (code == http.StatusNotFound || code == http.StatusOK || p.proxyPassesOnlyTheAPI(ctx, resp)):
		return answer{check.Warn(check.BadResponse, "%s has the cluster's certificate, but does not pass /readyz on to an apiserver (%d)", e.URL, code), identity + " denied"}, nil
	case code == http.StatusUnauthorized:
		e.Refused()
	}
	bad := &badAnswer{status: resp.StatusCode}
	for _, match := range failedCheck().FindAllStringSubmatch(string(body), -1) {
		bad.failed = append(bad.failed, match[1])
	}
	return answer{}, bad
}

// proxyPassesOnlyTheAPI tells a proxy with no route for /readyz from a proxy with no apiserver: either may answer 503.
// An apiserver puts an Audit-Id on every answer.
func (p *Prober) proxyPassesOnlyTheAPI(ctx context.Context, readyz *http.Response) bool {
	e := p.target.Endpoint
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL+"/api", nil)
	if err != nil || readyz.Header.Get("Audit-Id") != "" || readyz.StatusCode == http.StatusTooManyRequests {
		return false
	}
	conn, _, _, err := p.connect(ctx) // such a proxy often closes the connection
	if err != nil {
		return false
	}
	defer conn.Close()
	req.Header.Set("User-Agent", "nodegate")
	_ = e.Authorize(req) // without a credential, the answer says so
	resp, err := conn.RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK && resp.Header.Get("Audit-Id") != ""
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
