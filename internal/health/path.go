package health

import (
	"cmp"
	"fmt"
	"net/netip"
	"sync"

	"nodegate/internal/check"
)

// Path is how this host reaches one address. Other links and routes play no part in it.
type Path struct {
	Link            string
	Source, Gateway string
	// MAC is the peer's, if it is on this link and the kernel knows it.
	MAC  string
	Down bool
	// CarrierChanges shows a flap that came and went between two readings.
	CarrierChanges string
	// Local says that the address is this host's own, as Prefix on Link.
	Local  bool
	Prefix string
}

// changeFrom describes how the path has changed, if it has.
func (p Path) changeFrom(old Path, peer netip.Addr) string {
	switch {
	case p.Local && !old.Local:
		return fmt.Sprintf("%s moved to this host", peer)
	case old.Local && !p.Local:
		return fmt.Sprintf("%s moved away from this host", peer)
	case p.Link != old.Link || p.Gateway != old.Gateway:
		return fmt.Sprintf("the route to %s changed from %s to %s", peer, old.route(), p.route())
	case p.Source != old.Source:
		return fmt.Sprintf("the source address for %s changed from %s to %s", peer, old.Source, p.Source)
	case p.Down != old.Down || p.CarrierChanges != old.CarrierChanges:
		return fmt.Sprintf("the carrier of %s flapped", p.Link)
	case p.MAC != old.MAC && old.MAC != "":
		return fmt.Sprintf("%s moved from %s to %s", peer, old.MAC, p.MAC)
	}
	return ""
}

func (p Path) route() string {
	if p.Gateway != "" {
		return p.Link + " via " + p.Gateway
	}
	return cmp.Or(p.Link, "none")
}

// maxPeers bounds the memory spent on a name whose addresses keep changing.
const maxPeers = 16

// paths remembers the path to each address of an endpoint. A name that rotates among several is no change.
type paths struct {
	read func(netip.Addr) (Path, bool)

	mu      sync.Mutex
	known   map[netip.Addr]Path
	pending string // a change that no sample has reported yet
}

// observe returns the route to the peer, if the peer is known, and what has changed since the last call.
func (p *paths) observe(peer netip.Addr) (route Route, change check.Check) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, seen := p.known[peer]; p.known == nil || (!seen && len(p.known) == maxPeers) {
		p.known = map[netip.Addr]Path{}
	}
	p.update(peer)
	if path, known := p.known[peer]; known {
		route = Route{Peer: peer.String(), Path: fmt.Sprint(path)}
	}
	if p.pending != "" {
		change, p.pending = check.Fail(check.PathChanged, "%s", p.pending), ""
	}
	return route, change
}

// reread reports whether it found a change that was not pending already.
func (p *paths) reread() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.pending
	for peer := range p.known {
		p.update(peer)
	}
	return p.pending != before
}

func (p *paths) update(peer netip.Addr) {
	path, known := p.read(peer)
	if !known {
		return // a failed reading is no change
	}
	if old, seen := p.known[peer]; seen {
		path.MAC = cmp.Or(path.MAC, old.MAC) // the neighbour entry may just have expired
		p.pending = cmp.Or(p.pending, path.changeFrom(old, peer))
	}
	p.known[peer] = path
}
