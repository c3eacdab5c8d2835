package lab

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"

	"nodegate/test/certs"
)

// CA is the cluster's certificate authority, in PEM and with its key.
func (c *Cluster) CA() (pem string, ca tls.Certificate) {
	read := func(name string) []byte { return value(os.ReadFile(c.First.Path("/etc/kubernetes/pki/" + name)))(c.T) }
	return string(read("ca.crt")), value(tls.X509KeyPair(read("ca.crt"), read("ca.key")))(c.T)
}

// Front starts a proxy that clients take for the apiserver, and returns its URL. It sees each request in
// the clear, so handle can refuse one or lose its reply. A request is passed on as the user who made it.
func (c *Cluster) Front(handle func(w http.ResponseWriter, r *http.Request, apiserver http.Handler)) string {
	_, ca := c.CA()
	roots, quiet := x509.NewCertPool(), log.New(io.Discard, "", 0)
	roots.AddCert(ca.Leaf)
	issue := func(subject pkix.Name) (*tls.Certificate, error) {
		pair, err := certs.Issue(ca, subject, net.ParseIP(Gateway))
		if err != nil {
			return nil, err
		}
		certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
		return &certificate, err
	}
	proxyAs := func(user pkix.Name) http.Handler {
		config := &tls.Config{RootCAs: roots}
		if user.CommonName != "" {
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return issue(user) }
		}
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.First.IP + ":6443"})
		proxy.Transport = &http.Transport{DialContext: c.Switch.Dial, TLSClientConfig: config, ForceAttemptHTTP2: true}
		proxy.FlushInterval, proxy.ErrorLog = -1, quiet
		return proxy
	}

	var proxies sync.Map
	server := &http.Server{
		ErrorLog: quiet,
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{*value(issue(pkix.Name{CommonName: "front"}))(c.T)},
			ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: roots,
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var user pkix.Name
			if chain := r.TLS.PeerCertificates; len(chain) > 0 {
				user = chain[0].Subject
			}
			proxy, _ := proxies.LoadOrStore(user.String(), proxyAs(user))
			handle(w, r, proxy.(http.Handler))
		}),
	}
	listener := c.Switch.Listen(c.T, Gateway+":0")
	go func() { _ = server.ServeTLS(listener, "", "") }()
	c.T.Cleanup(func() { _ = server.Close() })
	return "https://" + listener.Addr().String()
}
