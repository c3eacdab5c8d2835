package lab

import (
	"fmt"
	"time"
)

// Fault is a way in which the path to port 6443 can break, as nftables rules.
type Fault struct{ Name, in, out string }

// The faults. Each affects open connections as well as new ones.
var (
	// Drop loses every packet.
	Drop = Fault{Name: "drop", in: "tcp sport 6443 drop"}
	// Hang lets connections open, and then nothing comes back.
	Hang = Fault{Name: "hang", in: "tcp sport 6443 tcp flags & syn == 0 drop"}
	// Reset lets connections open, and resets them at the first data.
	Reset = Fault{Name: "reset", out: "tcp dport 6443 tcp flags & psh == psh reject with tcp reset"}
	// Refuse answers as a closed port does.
	Refuse = Fault{Name: "refuse", out: "tcp dport 6443 reject with tcp reset"}
)

// Break applies a fault to this host's traffic with the VIP, in place of any earlier one.
func (h *Host) Break(f Fault) {
	h.T.Helper()
	rules := func(match, rule string) string {
		if rule == "" {
			return ""
		}
		return fmt.Sprintf("ip %s %s %s; ip6 %[1]s %[4]s %[3]s;", match, VIP, rule, VIP6)
	}
	h.Run(fmt.Sprintf(`nft 'add table inet lab; flush table inet lab; table inet lab {
		chain in { type filter hook input priority 0; %s }
		chain out { type filter hook output priority 0; %s }
	}'`, rules("saddr", f.in), rules("daddr", f.out)))
}

// Heal ends the fault.
func (h *Host) Heal() {
	h.T.Helper()
	h.Break(Fault{})
}

// NamedOutage is long enough for a new connection to meet the fault, since an outage has one in 3 s.
// A shorter fault holds a join too, but may be named after the fault before it, or after the loss of the open connection.
const NamedOutage = 4 * time.Second

// Flap applies each fault for `broken`, with `pause` between them, and ends as the last one does.
func (h *Host) Flap(broken, pause time.Duration, faults ...Fault) {
	h.T.Helper()
	for i, f := range faults {
		if i > 0 {
			time.Sleep(pause)
		}
		h.Break(f)
		time.Sleep(broken)
		h.Heal()
	}
}

// PullCable takes the host's carrier away for a moment.
func (h *Host) PullCable(d time.Duration) {
	h.lab.Switch.ip(h.T, "link set "+h.port+" down")
	time.Sleep(d)
	h.lab.Switch.ip(h.T, "link set "+h.port+" up")
}

// TakeVIP puts the VIP on this host and announces it.
func (h *Host) TakeVIP() {
	h.T.Helper()
	h.Run("ip addr replace " + VIP + "/32 dev eth0; ip addr replace " + VIP6 + "/128 dev eth0 nodad preferred_lft 0\n" +
		"busybox arping -q -U -c 1 -w 1 -I eth0 " + VIP + " || true")
}

// MoveVIP hands the VIP from this host to another.
func (h *Host) MoveVIP(to *Host) {
	h.T.Helper()
	to.TakeVIP()
	h.Run("ip addr del " + VIP + "/32 dev eth0; ip addr del " + VIP6 + "/128 dev eth0")
}

// Keepalived makes the host compete for the VIP. A host whose apiserver answers outranks one whose does not.
func (h *Host) Keepalived(priority int) {
	h.T.Helper()
	h.Write("/etc/keepalived/keepalived.conf", fmt.Sprintf(`global_defs {
  script_user root
  vrrp_version 3
}
vrrp_script apiserver {
  script "/usr/bin/curl -ks -m 2 -o /dev/null https://127.0.0.1:6443/livez"
  interval 1
  timeout 3
  weight 100
}
vrrp_instance vip {
  interface eth0
  virtual_router_id 77
  priority %d
  advert_int 1
  virtual_ipaddress {
    %s/32
  }
  track_script {
    apiserver
  }
}
`, priority, VIP))
	h.Run("systemctl enable --now keepalived")
}

// Balance makes the host an L4 balancer on port 6443. It has no health checks and no retries,
// so a backend that is not up yet costs its share of the connections.
func (h *Host) Balance(backends ...*Host) {
	h.T.Helper()
	config := "defaults\n mode tcp\n retries 0\n timeout connect 1s\n timeout client 1h\n timeout server 1h\n" +
		"listen apiserver\n bind :::6443 v4v6\n balance roundrobin\n"
	for _, backend := range backends {
		config += fmt.Sprintf(" server %s %s:6443\n", backend.Name, backend.IP)
	}
	h.Write("/etc/haproxy/haproxy.cfg", config)
	h.Run("systemctl enable haproxy; systemctl restart haproxy")
}
