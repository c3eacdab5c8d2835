package provider

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"nodegate/internal/fetch"
)

// DefaultMetadataURL is EC2's instance metadata service.
const DefaultMetadataURL = "http://169.254.169.254"

const metadataTimeout = 3 * time.Second

var errNoSuchRoute = errors.New("not offered")

func aws(ctx context.Context, s Settings, _ Host) (string, error) {
	m := metadata{url: s.MetadataURL}
	if err := m.logIn(ctx); err != nil {
		return "", err
	}
	zone, err := m.read(ctx, "placement/availability-zone")
	if err != nil {
		return "", err
	}
	instance, err := m.read(ctx, "instance-id")
	return "aws:///" + zone + "/" + instance, err
}

func awsSnow(ctx context.Context, s Settings, _ Host) (string, error) {
	m := metadata{url: s.MetadataURL}
	// Older Snow devices have no session tokens.
	if err := m.logIn(ctx); err != nil && !errors.Is(err, errNoSuchRoute) {
		return "", err
	}
	instance, err := m.read(ctx, "instance-id")
	return "aws-snow:///" + s.Parts.DeviceIP + "/" + instance, err
}

// metadata is an IMDSv2 session.
type metadata struct{ url, token string }

func (m *metadata) logIn(ctx context.Context) (err error) {
	m.token, err = m.call(ctx, http.MethodPut, "api/token", "X-aws-ec2-metadata-token-ttl-seconds", "60")
	return err
}

func (m *metadata) read(ctx context.Context, item string) (string, error) {
	return m.call(ctx, http.MethodGet, "meta-data/"+item, "X-aws-ec2-metadata-token", m.token)
}

func (m *metadata) call(ctx context.Context, method, path, header, value string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, metadataTimeout)
	defer cancel()
	route := "/latest/" + path
	request := fetch.Request{Method: method, URL: strings.TrimSuffix(m.url, "/") + route, Header: http.Header{}}
	if value != "" {
		request.Header.Set(header, value)
	}
	// A bare transport follows no redirect and uses no proxy: either would answer for some other machine.
	code, content, err := request.Do(ctx, (&http.Transport{DisableKeepAlives: true}).RoundTrip)
	answer, url := strings.TrimSpace(string(content)), fetch.Server(m.url)+route
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", url, fetch.Cause(err))
	case code == http.StatusNotFound || code == http.StatusMethodNotAllowed:
		return "", fmt.Errorf("%s: %w", url, errNoSuchRoute)
	case code != http.StatusOK:
		return "", fmt.Errorf("%s answered %d", url, code)
	case answer == "":
		return "", fmt.Errorf("%s answered with nothing", url)
	}
	return answer, nil
}
