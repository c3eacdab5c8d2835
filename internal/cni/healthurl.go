package cni

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"time"

	"nodegate/internal/fetch"
)

// healthy is the operator's own check.
func (v *Verifier) healthy(ctx context.Context) error {
	if v.Config.HealthURL == "" {
		return nil
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if file := v.Config.HealthCAFile; file != "" {
		pem, err := v.Root.Read(file) // the CNI's pod may write it
		if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return cmp.Or(err, fmt.Errorf("%s holds no certificate", file))
		}
	}
	code, err := get(ctx, transport, v.Config.HealthURL, pluginTimeout)
	if err == nil && code/100 != 2 {
		err = fmt.Errorf("answered %d", code)
	}
	return err
}

func get(ctx context.Context, transport *http.Transport, url string, timeout time.Duration) (code int, err error) {
	transport.DisableKeepAlives = true
	code, _, err = fetch.Request{URL: url}.Do(ctx, (&http.Client{Transport: transport, Timeout: timeout}).Do)
	if code != 0 { // the body does not matter
		return code, nil
	}
	return 0, cmp.Or(errors.Unwrap(err), err) // the outer error quotes the URL, which may hold a token
}
