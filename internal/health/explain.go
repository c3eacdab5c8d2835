package health

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"nodegate/internal/check"
	"nodegate/internal/kube"
)

var (
	errKeptLost  = errors.New("the connection that was kept open was lost")
	errHandshake = errors.New("the TLS handshake did not end")
	errTunnel    = errors.New("the proxy refused the tunnel")
)

// badAnswer is a reply from /readyz other than "ok".
type badAnswer struct {
	status int
	failed []string
}

func (a *badAnswer) Error() string {
	return fmt.Sprintf("answered %d %s", a.status, http.StatusText(a.status))
}

func refusedTunnel(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%w with status %d", errTunnel, resp.StatusCode)
	}
	return nil
}

// explain finds the root cause of a failed probe. What the host's own network shows comes first.
func (p *prober) explain(ctx context.Context, err error, peer netip.Addr) check.Check {
	e := p.target.Endpoint
	finding := classify(ctx, err, e.Address())
	if errors.Is(err, kube.ErrProxyURL) {
		return check.Fail(check.ProxyFailure, "%s: %v", e.Address(), err)
	}
	if op, ok := errors.AsType[*net.OpError](err); errors.Is(err, errTunnel) || (ok && op.Op == "proxyconnect") {
		return check.Fail(check.ProxyFailure, "%s, through the proxy %s: %v", e.Address(), e.ProxyAddress(), err)
	}
	if c := p.overlap(finding, peer); c.Applies() {
		return c
	}
	if finding.Reason == check.Timeout || finding.Reason == check.ConnectionRefused {
		switch path, known := p.network.Path(peer); {
		case known && path.Local && p.target.Joining && !peer.IsLoopback():
			c := check.Fail(check.VIPOnThisHost, "%s is on this host's own interface %s, where nothing serves it", peer, path.Link)
			if p.network.Spare(peer, path.Link) {
				return c.Advise("If that is the cluster's VIP, and not an address at which this host is reached, stop any keepalived or kube-vip that puts it there, "+
					"and run `ip addr del %s dev %s`.",
					path.Prefix, path.Link)
			}
			return c
		case known && path.Down:
			return check.Fail(check.NoRoute, "%s, which leads to %s, has no carrier", path.Link, peer)
		}
	}
	c := check.Fail(finding.Reason, "%s", e.Redact(finding.Message))
	switch {
	case c.Reason == check.Timeout && errors.Is(err, errHandshake):
		return check.Fail(c.Reason, "%s: TCP connects and TLS stalls", c.Message).
			Advise("Check the MTU: a path that loses large packets does this, and `nodegate doctor` measures it. Otherwise look for a balancer whose apiserver hangs.")
	case c.Reason == check.Unauthorized && e.Cert != "":
		return c.Advise("The apiserver does not accept kubelet's client certificate. Check both clocks, and that the cluster's CA has not been replaced.")
	}
	return c
}

// overlap is the zero value unless nothing answers, and the route to the peer leads among this host's own pods or containers.
func (p *prober) overlap(finding check.Check, peer netip.Addr) check.Check {
	if p.network.PodRange == nil || (finding.Reason != check.NoRoute && finding.Reason != check.Timeout) {
		return check.Check{}
	}
	path, _ := p.network.Path(peer)
	if pods := p.network.PodRange(peer, path.Link); pods.IsValid() {
		return check.Fail(check.PodRangeOverlap, "the pod range %s on %s contains the endpoint %s, so its traffic never leaves this host", pods, path.Link, peer)
	}
	return check.Check{}
}

func classify(ctx context.Context, err error, address string) check.Check {
	if answer, ok := errors.AsType[*badAnswer](err); ok {
		return answer.check(address)
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return check.Fail(check.DNSFailure, "%s does not resolve: %s", dns.Name, cmp.Or(context.Cause(ctx), errors.New(dns.Err)))
	}
	if timeout, ok := errors.AsType[timeoutError](context.Cause(ctx)); ok {
		return check.Fail(check.Timeout, "%s %v", address, timeout)
	}
	if name, ok := errors.AsType[x509.HostnameError](err); ok {
		return check.Fail(check.WrongName, "%s: %v", address, name)
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		const layout = "2006-01-02 15:04:05Z"
		return check.Fail(check.ClockSkew, "the certificate of %s is valid from %s to %s, and this host's clock says %s", address,
			invalid.Cert.NotBefore.UTC().Format(layout), invalid.Cert.NotAfter.UTC().Format(layout),
			time.Now().UTC().Format("2006-01-02 15:04Z"))
	}
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	op, _ := errors.AsType[*net.OpError](err)
	netErr, _ := errors.AsType[net.Error](err)
	switch {
	case unknownCA:
		return check.Fail(check.WrongCA, "the certificate of %s is not signed by the expected CA", address)
	case op != nil && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate"):
		return check.Fail(check.Unauthorized, "%s rejected the client certificate: %v", address, op.Err)
	case isRefused(err):
		return check.Fail(check.ConnectionRefused, "%s refused the connection", address)
	case errors.Is(err, errKeptLost):
		return check.Fail(check.ConnectionReset, "%s: %v", address, err)
	case isReset(err):
		return check.Fail(check.ConnectionReset, "%s reset the connection", address)
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETDOWN),
		errors.Is(err, syscall.EADDRNOTAVAIL), errors.Is(err, syscall.EACCES), errors.Is(err, syscall.EPERM),
		errors.Is(err, syscall.EINVAL): // the last three are prohibit and blackhole routes
		return check.Fail(check.NoRoute, "there is no route to %s", address)
	case netErr != nil && netErr.Timeout():
		return check.Fail(check.Timeout, "%s did not answer", address)
	}
	return check.Fail(check.BadResponse, "%s: %v", address, err)
}

func (a *badAnswer) check(address string) check.Check {
	switch {
	case a.status == http.StatusUnauthorized:
		return check.Fail(check.Unauthorized, "%s %v", address, a)
	case a.status == http.StatusForbidden:
		return check.Fail(check.Forbidden, "%s %v", address, a)
	case len(a.failed) > 0:
		return check.Fail(check.ReadyzFailing, "%s is not ready; failing: %s", address, strings.Join(a.failed, ", "))
	}
	return check.Fail(check.BadResponse, "%s %v, but not as an apiserver that is ready does", address, a)
}

func isRefused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

func isReset(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, io.EOF) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, net.ErrClosed)
}
