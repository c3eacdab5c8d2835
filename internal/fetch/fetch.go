// Package fetch makes an HTTP request, and reads a reply of bounded size.
package fetch

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"nodegate/internal/hostfs"
)

// Request is a GET, unless Method is set.
type Request struct {
	Method, URL, Body string
	Header            http.Header
}

// Do takes a transport's RoundTrip or a client's Do.
func (r Request) Do(ctx context.Context, send func(*http.Request) (*http.Response, error)) (code int, reply []byte, err error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, r.URL, strings.NewReader(r.Body))
	if err != nil {
		return 0, nil, errors.New("not a URL") // the parser's error quotes the URL, which may hold a password
	}
	if r.Header != nil {
		req.Header = r.Header
	}
	resp, err := send(req)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	reply, err = hostfs.ReadAll(resp.Body)
	return resp.StatusCode, reply, err
}
