package lab

import (
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// SlowLink puts a delay line between the host and the switch. loss is the share of packets that each direction loses.
// Not every kernel has netem, so this process carries the frames between two taps.
func (h *Host) SlowLink(roundTrip time.Duration, loss float64) {
	t, sw := h.T, h.lab.Switch
	t.Helper()
	near, far, bridge := h.port+"n", h.port+"f", h.port+"b"
	a, b := sw.tap(t, near), sw.tap(t, far)
	sw.ip(t, "link add "+bridge+" type bridge", "link set "+bridge+" up", "link set "+h.port+" master "+bridge,
		"link set "+near+" master "+bridge+" up", "link set "+far+" master br0 up")
	go delay(a, b, roundTrip/2, loss)
	go delay(b, a, roundTrip/2, loss)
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

func delay(from, to *os.File, by time.Duration, loss float64) {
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
	for {
		data := make([]byte, 2048)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		if rand.Float64() >= loss {
			line <- frame{data[:n], time.Now().Add(by)}
		}
	}
}
