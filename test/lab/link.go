package lab

import (
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Link is the quality of a host's link. Loss and BitsPerSecond are for each direction.
type Link struct {
	RoundTrip     time.Duration
	Loss          float64
	BitsPerSecond int // no limit if 0
	// MTU, if set, loses every larger packet without a word.
	MTU int
	// Swing is added to the round trip during every other Period.
	Swing, Period time.Duration
}

// queueBytes is the buffer in front of a link whose rate is limited.
const queueBytes = 64 << 10

// SlowLink puts a delay line between the host and the switch.
// Not every kernel has netem, so this process carries the frames between two taps.
func (h *Host) SlowLink(link Link) {
	t, sw := h.T, h.lab.Switch
	t.Helper()
	near, far, bridge := h.port+"n", h.port+"f", h.port+"b"
	a, b := sw.tap(t, near), sw.tap(t, far)
	sw.ip(t, "link add "+bridge+" type bridge", "link set "+bridge+" up", "link set "+h.port+" master "+bridge,
		"link set "+near+" master "+bridge+" up", "link set "+far+" master br0 up")
	t.Cleanup(func() { sw.ip(t, "link del "+bridge) })
	go link.carry(a, b)
	go link.carry(b, a)
}

// tap makes a device that lasts until the test ends.
func (n *Netns) tap(t T, name string) (file *os.File) {
	must(t, n.do(func() error {
		request, err := unix.NewIfreq(name)
		if err != nil {
			return err
		}
		fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
		file = os.NewFile(uintptr(fd), name)
		return err
	}))
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func (l Link) timeToSend(bytes int) time.Duration {
	if l.BitsPerSecond == 0 {
		return 0
	}
	return time.Duration(8*bytes) * time.Second / time.Duration(l.BitsPerSecond)
}

func (l Link) carry(from, to *os.File) {
	type frame struct {
		data []byte
		due  time.Time
	}
	line := make(chan frame, 4096)
	defer close(line)
	go func() {
		for f := range line {
			time.Sleep(time.Until(f.due))
			_, _ = to.Write(f.data) // a frame that cannot be written is lost
		}
	}()
	var busyUntil time.Time
	for {
		data := make([]byte, 2048)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		const ethernetHeader = 14
		if l.MTU > 0 && n-ethernetHeader > l.MTU {
			continue
		}
		if queued := max(0, time.Until(busyUntil)); rand.Float64() >= l.Loss && queued <= l.timeToSend(queueBytes) {
			busyUntil = time.Now().Add(queued + l.timeToSend(n))
			rtt := l.RoundTrip
			if l.Period > 0 && time.Now().UnixNano()/int64(l.Period)%2 == 1 {
				rtt += l.Swing
			}
			line <- frame{data[:n], busyUntil.Add(rtt / 2)}
		}
	}
}
