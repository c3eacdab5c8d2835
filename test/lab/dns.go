package lab

import (
	"net"

	"golang.org/x/net/dns/dnsmessage"
)

// ServeDNS starts a name server on Gateway that gives VIPName those addresses. A lab has room for one.
func (l *Lab) ServeDNS(addresses ...string) {
	var conn net.PacketConn
	must(l.T, l.Switch.do(func() (err error) {
		conn, err = net.ListenPacket("udp", Gateway+":53")
		return err
	}))
	l.T.Cleanup(func() { _ = conn.Close() })
	go func() {
		for query := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(query)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(dnsReply(query[:n], addresses), from)
		}
	}()
}

func dnsReply(query []byte, addresses []string) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return nil
	}
	q := m.Questions[0]
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	if q.Name.String() != VIPName+"." {
		m.RCode = dnsmessage.RCodeNameError
	} else if q.Type == dnsmessage.TypeA {
		for _, address := range addresses {
			m.Answers = append(m.Answers, dnsmessage.Resource{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
				Body:   &dnsmessage.AResource{A: [4]byte(net.ParseIP(address).To4())},
			})
		}
	}
	reply, _ := m.Pack() // it has just been unpacked
	return reply
}
