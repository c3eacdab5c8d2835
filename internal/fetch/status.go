package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"nodegate/internal/hostfs"
)

// Healthy returns nil if the URL answers 2xx. It uses no proxy, and reads caFile, if there is one, at each call.
func Healthy(ctx context.Context, root hostfs.Root, url, caFile string, timeout time.Duration) error {
	transport := &http.Transport{TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if caFile != "" {
		pem, err := root.Read(caFile)
		if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return cmp.Or(err, fmt.Errorf("%s holds no certificate", caFile))
		}
	}
	code, err := Status(ctx, transport, url, timeout)
	if err == nil && code/100 != 2 {
		err = fmt.Errorf("answered %d", code)
	}
	return err
}

// Status is the code with which a GET is answered. Its error does not quote the URL.
func Status(ctx context.Context, transport *http.Transport, url string, timeout time.Duration) (code int, err error) {
	transport.DisableKeepAlives = true
	code, _, err = Request{URL: url}.Do(ctx, (&http.Client{Transport: transport, Timeout: timeout, CheckRedirect: withoutReferer}).Do)
	if code != 0 { // the body does not matter
		return code, nil
	}
	return 0, Cause(err)
}

var errRedirects = errors.New("too many redirects")

// withoutReferer keeps a token in the URL from the server that it redirects to.
func withoutReferer(next *http.Request, earlier []*http.Request) error {
	const maxRedirects = 10
	if next.Header.Del("Referer"); len(earlier) >= maxRedirects {
		return errRedirects
	}
	return nil
}
