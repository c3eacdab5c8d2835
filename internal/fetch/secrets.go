package fetch

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"

	"nodegate/internal/hostfs"
)

// Any part of a URL but its server may hold a token, and so may what the server answers.

// Server is the part of a valid URL that may be shown.
func Server(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// Cause is the part of a request's error that may be shown. net/http's own errors quote the URL, a redirect or the answer.
func Cause(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate
	}
	for _, plain := range []error{context.DeadlineExceeded, context.Canceled, io.EOF, io.ErrUnexpectedEOF, http.ErrSchemeMismatch, errRedirects, hostfs.ErrTooLarge} {
		if errors.Is(err, plain) {
			return plain
		}
	}
	return errors.New("its answer is not valid HTTP, or redirects to no valid URL")
}
