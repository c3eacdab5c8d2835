package health

import (
	"net/netip"
	"os/exec"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyAnAddressThatNoTrafficLeavesFromIsSpare(t *testing.T) {
	const links = "ip link set lo up; ip link add eth0 up type veth peer name eth1; ip link set eth1 up; "
	const host = "ip addr add 192.0.2.10/24 dev eth0; ip route add default via 192.0.2.1; "
	for name, c := range map[string]struct {
		address, link, setup string
		spare                bool
	}{
		"a VIP on lo":           {"192.0.2.250", "lo", host + "ip addr add 192.0.2.250/32 dev lo", true},
		"a VIP on the uplink":   {"192.0.2.250", "eth0", host + "ip addr add 192.0.2.250/32 dev eth0", true},
		"the only address":      {"192.0.2.10", "eth0", host, false},
		"the only one is on lo": {"192.0.2.10", "lo", "ip addr add 192.0.2.10/32 dev lo; ip route add default dev eth0", false},
		"two default routes": {"192.0.2.10", "eth0", "ip addr add 192.0.2.10/32 dev eth0; ip addr add 198.51.100.1/32 dev lo; " +
			"ip route add default nexthop dev eth0 nexthop dev eth1", false},
		"a VPN with its own table": {"198.51.100.7", "eth1", host + "ip addr add 198.51.100.7/32 dev eth1; " +
			"ip route add 198.51.100.0/24 dev eth1 table 52", false},
		"IPv6 beside a private address": {"2001:db8:1::10", "eth0", "ip addr add 2001:db8:1::10/64 dev eth0 nodad; " +
			"ip addr add fd00::10/64 dev eth0 nodad; ip route add default via 2001:db8:1::1", false},
	} {
		t.Run(name, func(t *testing.T) {
			runtime.LockOSThread() // the thread ends with the test, and its namespace with it
			if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
				t.Skip("a network namespace needs root: ", err)
			}
			if out, err := exec.CommandContext(t.Context(), "sh", "-ec", links+c.setup).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			if got := isSpare(netip.MustParseAddr(c.address), c.link); got != c.spare {
				t.Errorf("spare is %v", got)
			}
		})
	}
}
