package agent

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"
)

// slowLink delays each request as a new TLS connection would be: by three round trips, and by a retransmission for each loss.
func slowLink(w *world, seed uint64, roundTrip time.Duration, loss float64) func(http.ResponseWriter, *http.Request) bool {
	random := rand.New(rand.NewPCG(seed, 0))
	return func(_ http.ResponseWriter, r *http.Request) bool {
		delay := 3 * roundTrip / 2 // a probe makes two requests
		w.with(func() {
			for range 5 {
				for retry := time.Second; random.Float64() < loss && retry < 4*time.Second; retry *= 2 {
					delay += retry
				}
			}
		})
		select {
		case <-time.After(delay):
			return false
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
}

func TestSlowOrLossyLinkIsStable(t *testing.T) {
	for _, link := range []struct {
		roundTrip time.Duration
		loss      float64
	}{{600 * time.Millisecond, 0}, {1500 * time.Millisecond, 0}, {300 * time.Millisecond, 0.05}, {400 * time.Millisecond, 0.02}} {
		for seed := range uint64(10) {
			inBubble(t, byohID, func(_ *testing.T, w *world) {
				w.setFault(slowLink(w, seed, link.roundTrip, link.loss))
				began := time.Now()
				w.waiter()
				sleep(time.Minute)
				w.expectStart(began, window, window+15*time.Second)
			})
		}
	}
}

func TestHangThatEndsInAnAnswerRestartsTheWindow(t *testing.T) {
	for roundTrip, length := range map[time.Duration]time.Duration{0: 3 * time.Second, 600 * time.Millisecond: 10 * time.Second} {
		inBubble(t, byohID, func(_ *testing.T, w *world) {
			link := slowLink(w, 0, roundTrip, 0)
			w.setFault(link)
			w.waiter()
			sleep(10 * time.Second)
			healed := time.Now().Add(length)
			w.setFault(func(rw http.ResponseWriter, r *http.Request) bool {
				time.Sleep(time.Until(healed))
				return link(rw, r)
			})
			sleep(time.Minute)
			w.expectStart(healed, window, window+5*time.Second)
		})
	}
}
