// Package kube describes how kubelet reaches a server, so that the agent can go the same way.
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
}

// String leaves the secrets out, whatever prints an Endpoint.
func (e Endpoint) String() string { return e.URL }

// Redact removes the token from text that came from the server.
func (e Endpoint) Redact(text string) string {
	if e.Token == "" {
		return text
	}
	return strings.ReplaceAll(text, e.Token, "[token]")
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

// Transport speaks HTTP/1.1 to the endpoint. It does not add the token.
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
		// As client-go does, offer it even to a server that names other CAs: the refusal then says why.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	transport := &http.Transport{
		DialContext: dial, TLSClientConfig: config, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	if e.Proxy != "" {
		proxy, err := url.Parse(e.Proxy)
		if err != nil {
			return nil, errors.New("the proxy is not a URL")
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	return transport, nil
}
