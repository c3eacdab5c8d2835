package fleet

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"nodegate/internal/config"
)

// Target is one host, in the format of Prometheus's file_sd and http_sd.
type Target struct {
	Targets []netip.AddrPort `json:"targets"`
	Labels  struct {
		Host      string `json:"host"`
		Namespace string `json:"namespace"`
		Cluster   string `json:"cluster,omitempty"`
		Machine   string `json:"machine,omitempty"`
	} `json:"labels"`
}

// Targets is an error unless the Machines could be read too: a series would end if its machine label changed.
// A host that does not report is listed, since observe mode does not report by default.
func (s *Source) Targets() ([]Target, error) {
	f, err := s.Fleet()
	if err != nil {
		return nil, err
	}
	if f.machinesErr != nil {
		return nil, f.machinesErr
	}
	slices.SortFunc(f.Hosts, func(a, b Host) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
	targets := []Target{}
	for _, h := range f.Hosts {
		if address := h.scrapeAddress(); address.IsValid() {
			t := Target{Targets: []netip.AddrPort{address}}
			t.Labels.Host, t.Labels.Namespace, t.Labels.Cluster, t.Labels.Machine = h.Name, h.Namespace, h.Cluster, h.Machine
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// scrapeAddress is not valid if the host has no address yet, or has closed its port to other hosts.
func (h Host) scrapeAddress() netip.AddrPort {
	host, portText, _ := net.SplitHostPort(cmp.Or(h.metrics, config.DefaultMetricsAddress)) // "off" has no port
	port, err := strconv.ParseUint(portText, 10, 16)
	bound, _ := netip.ParseAddr(host) // a name, or none, stands for the host's own address
	switch {
	case err != nil || host == "localhost" || bound.IsLoopback():
		return netip.AddrPort{}
	case bound.IsGlobalUnicast():
		return netip.AddrPortFrom(bound, uint16(port))
	}
	return netip.AddrPortFrom(h.Address, uint16(port))
}
