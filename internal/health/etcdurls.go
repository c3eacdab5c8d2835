package health

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"nodegate/internal/kube"
)

// urls lists the endpoints. As for the apiserver, the scheme may be left out.
func (t EtcdTarget) urls() (urls []string) {
	scheme := "http://"
	if t.Credential != (kube.Endpoint{}) {
		scheme = "https://"
	}
	for url := range strings.SplitSeq(t.Servers, ",") {
		if url = strings.TrimRight(strings.TrimSpace(url), "/"); url != "" && !strings.Contains(url, "://") {
			url = scheme + url
		}
		if url != "" {
			urls = append(urls, url)
		}
	}
	return urls
}

const lookUpTimeout = 2 * time.Second

// spellings tells whether two URLs are one endpoint. It looks each name up once.
type spellings struct {
	lookUp func(ctx context.Context, host string) ([]string, error)
	mu     sync.Mutex
	known  map[string][]string
}

func (s *spellings) same(a, b string) bool {
	return a == b || slices.ContainsFunc(s.of(a), func(address string) bool { return slices.Contains(s.of(b), address) })
}

// of returns the URL's own host and port, and each address that the host has.
func (s *spellings) of(url string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known[url] == nil {
		host, port, _ := net.SplitHostPort(strings.ToLower(kube.Endpoint{URL: url}.Address()))
		ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
		defer cancel()
		found, _ := s.lookUp(ctx, host) // a name that does not resolve matches only itself
		for _, host := range append(found, strings.TrimSuffix(host, ".")) {
			if ip, err := netip.ParseAddr(host); err == nil {
				host = ip.Unmap().String()
			}
			s.known[url] = append(s.known[url], net.JoinHostPort(host, port))
		}
	}
	return s.known[url]
}

// merge keeps one answer for each endpoint, prefers a healthy answer, and spells the members' URLs as the kept answer does.
func (s *spellings) merge(answers []etcdAnswer) (merged []etcdAnswer) {
	indexOf := func(url string) int {
		return slices.IndexFunc(merged, func(a etcdAnswer) bool { return s.same(a.url, url) })
	}
	for _, a := range answers {
		if i := indexOf(a.url); i < 0 {
			merged = append(merged, a)
		} else if merged[i].fault != "" && a.fault == "" {
			merged[i] = a
		}
	}
	for _, a := range merged {
		for _, member := range a.Members {
			for j, url := range member.ClientURLs {
				if i := indexOf(url); i >= 0 {
					member.ClientURLs[j] = merged[i].url
				}
			}
		}
	}
	return merged
}
