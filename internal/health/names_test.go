package health

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"nodegate/test/fixture"
)

type connTo struct {
	net.Conn
	ip string
}

func (c connTo) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(c.ip)} }

func TestNameIsDialledAtItsLastAddressWhileThatHolds(t *testing.T) {
	fixture.Bubble(t, func(t *testing.T) {
		var dialled, listed []string
		var dead string
		network := Network{
			LookUp: func(context.Context, string) ([]string, error) { return listed, nil },
			Dial: func(_ context.Context, _, address string) (net.Conn, error) {
				host, _, _ := net.SplitHostPort(address)
				if dialled = append(dialled, host); host == "api" && len(listed) > 0 {
					host = listed[len(listed)-1]
				}
				if host == dead || host == "api" {
					return nil, errors.New("no")
				}
				return connTo{ip: host}, nil
			},
		}.rememberingAddresses()
		for _, step := range []struct {
			what, dead      string
			listed, dialled []string
			ok              bool
		}{
			{"at first", "", []string{"10.0.0.1"}, []string{"api"}, true},
			{"again", "", []string{"10.0.0.1"}, []string{"10.0.0.1"}, true},
			{"that address dies", "10.0.0.1", []string{"10.0.0.1", "10.0.0.2"}, []string{"10.0.0.1", "api"}, true},
			{"the answer rotates", "", []string{"10.0.0.3"}, []string{"10.0.0.2"}, true},
			{"the name goes", "", nil, []string{"10.0.0.3"}, true},
			{"one probe later", "", nil, []string{"api"}, false},
		} {
			dialled, listed, dead = nil, step.listed, step.dead
			_, err := network.Dial(t.Context(), "tcp", "api:6443")
			if synctest.Wait(); (err == nil) != step.ok || !slices.Equal(dialled, step.dialled) {
				t.Fatalf("%s: dialled %v: %v", step.what, dialled, err)
			}
		}
	})
}

func TestHurriedDialsGetPastASlowNameServerAndADeadAddress(t *testing.T) {
	for _, lookup := range []time.Duration{0, 5 * time.Second} {
		fixture.Bubble(t, func(t *testing.T) {
			network := Network{
				LookUp: func(context.Context, string) ([]string, error) {
					time.Sleep(lookup)
					return []string{"10.0.0.1", "10.0.0.2"}, nil
				},
				Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
					if address == "10.0.0.2:6443" {
						return connTo{ip: "10.0.0.2"}, nil
					}
					<-ctx.Done()
					return nil, ctx.Err()
				},
			}.rememberingAddresses()
			connects := func() bool {
				ctx, cancel := context.WithTimeoutCause(t.Context(), oneSYN, timeoutError(oneSYN))
				defer cancel()
				_, err := network.Dial(ctx, "tcp", "api:6443")
				time.Sleep(6 * time.Second)
				return err == nil
			}
			if got := []bool{connects(), connects(), connects(), connects()}; !slices.Equal(got, []bool{false, false, true, true}) {
				t.Errorf("with a lookup of %s: %v", lookup, got)
			}
		})
	}
}
