package bundle

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/vishvananda/netlink"
)

// network asks the kernel, because Bottlerocket has no `ip`.
func network(context.Context) ([]file, error) {
	var out strings.Builder
	links, linksErr := netlink.LinkList()
	addresses, addressesErr := netlink.AddrList(nil, netlink.FAMILY_ALL)
	for _, link := range links {
		a := link.Attrs()
		fmt.Fprintf(&out, "link %d: %s type %s mtu %d state %s\n", a.Index, a.Name, link.Type(), a.MTU, a.OperState)
		for _, address := range addresses {
			if address.LinkIndex == a.Index {
				fmt.Fprintf(&out, "  address %s\n", address.IPNet)
			}
		}
	}
	rules, rulesErr := netlink.RuleList(netlink.FAMILY_ALL)
	for _, rule := range rules {
		fmt.Fprintln(&out, rule)
	}
	everyTable := &netlink.Route{}
	routesErr := netlink.RouteListFilteredIter(netlink.FAMILY_ALL, everyTable, netlink.RT_FILTER_TABLE, func(route netlink.Route) bool {
		fmt.Fprintln(&out, "route", route)
		return out.Len() < maxFile/2 // a host that speaks BGP may have a million
	})
	return []file{{"routes.txt", out.String(), text}}, errors.Join(linksErr, addressesErr, rulesErr, routesErr)
}
