// Package kube describes how kubelet reaches a server, and has a client that reaches the server in the same way.
package kube

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/util/cert"
)

// Endpoint is a server, with the trust and the credential for it. Values are comparable,
// so a rotated certificate makes a different Endpoint.
type Endpoint struct {
	URL, ServerName string
	CA              string // PEM; empty for the system's roots
	Insecure        bool
	Proxy           string
	Cert, Key       string // PEM
	Token           string
	// BasicAuth is a user name and password, encoded for the header. Plugin is an exec plugin.
	BasicAuth, Plugin string
	// PluginRoot is where the host is, for an agent that has to run the plugin from a container.
	PluginRoot string
	// Namespace is that of the kubeconfig's context.
	Namespace string
}

// String leaves the secrets out, whatever prints an Endpoint.
func (e Endpoint) String() string { return e.URL }

// Redact removes the token from text that came from the server.
func (e Endpoint) Redact(text string) string {
	for _, secret := range []string{e.Token, e.BasicAuth, pluginToken()} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[token]")
		}
	}
	return text
}

// HasCredential is false for anonymous access.
func (e Endpoint) HasCredential() bool { return e.Cert+e.Token+e.BasicAuth+e.Plugin != "" }

// Leaf is the client certificate; nil if there is none.
func (e Endpoint) Leaf() *x509.Certificate {
	chain, _ := cert.ParseCertsPEM([]byte(e.Cert))
	return append(chain, nil)[0]
}

// Authorize adds the token or the password to a request. As kubelet does, it sends neither without TLS.
func (e Endpoint) Authorize(req *http.Request) error {
	if req.URL.Scheme != "https" {
		return nil
	}
	token := e.Token
	if e.Plugin != "" {
		credential, err := e.pluginCredential(req.Context())
		if err != nil {
			return err
		}
		token = credential.Token
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	} else if e.BasicAuth != "" {
		req.Header.Set("Authorization", "Basic "+e.BasicAuth)
	}
	return nil
}

// Address is the host and port.
func (e Endpoint) Address() string {
	u, err := url.Parse(e.URL)
	switch {
	case err != nil:
		return ""
	case u.Port() != "":
		return u.Host
	case u.Scheme == "http":
		return net.JoinHostPort(u.Hostname(), "80")
	}
	return net.JoinHostPort(u.Hostname(), "443")
}

// DialFunc opens a connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

const maxHeaderBytes = 64 << 10

// Transport speaks HTTP/1.1 to the endpoint. Each request also needs Authorize.
func (e Endpoint) Transport(dial DialFunc) (*http.Transport, error) {
	config := &tls.Config{ServerName: e.ServerName, InsecureSkipVerify: e.Insecure, MinVersion: tls.VersionTLS12}
	if e.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(e.CA)) {
			return nil, errors.New("the CA holds no certificate")
		}
	}
	if e.Cert != "" {
		pair, err := tls.X509KeyPair([]byte(e.Cert), []byte(e.Key))
		if err != nil {
			return nil, errors.New("the client certificate and key do not load as a pair")
		}
		// As client-go does, offer the certificate even to a server that names other CAs, so that the server says why it
		// refuses.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	if e.Plugin != "" {
		config.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			credential, _ := e.pluginCredential(request.Context()) // Authorize reports a plugin that fails
			pair, _ := tls.X509KeyPair([]byte(credential.ClientCertificateData), []byte(credential.ClientKeyData))
			return &pair, nil
		}
	}
	transport := &http.Transport{
		DialContext: dial, TLSClientConfig: config, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	if e.Proxy != "" {
		transport.Proxy = func(*http.Request) (*url.URL, error) { return e.proxyURL() }
	}
	return transport, nil
}

// ErrProxyURL does not quote the URL, which may hold a password.
var ErrProxyURL = errors.New("the proxy's URL does not parse; percent-encode any / ? # or % in its password")

// proxyURL also refuses a URL that parses wrongly: after a / ? or # in the password, what comes before is taken for the host.
func (e Endpoint) proxyURL() (*url.URL, error) {
	proxy, err := url.Parse(e.Proxy)
	if err != nil || strings.Contains(proxy.Opaque+proxy.Path+proxy.RawQuery+proxy.Fragment, "@") {
		return nil, ErrProxyURL
	}
	return proxy, nil
}

// ProxyAddress is all of the proxy's URL that may be shown. It is empty if there is no usable proxy.
func (e Endpoint) ProxyAddress() string {
	if proxy, err := e.proxyURL(); err == nil {
		return proxy.Host
	}
	return ""
}
