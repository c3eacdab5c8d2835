package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodegate/internal/byoh"
	"nodegate/internal/clock"
	"nodegate/internal/kube"
)

// The results that no agent has given.
const (
	notHeld    byoh.ReleaseResult = "NotHeld"
	unanswered byoh.ReleaseResult = "Unanswered"
	failed     byoh.ReleaseResult = "Failed"
)

// maxRequests is how many requests are under way at once.
const maxRequests = 16

// Outcome is what became of one host. Its JSON is a public contract.
type Outcome struct {
	Namespace string             `json:"namespace"`
	Name      string             `json:"name"`
	Result    byoh.ReleaseResult `json:"result"`
	Message   string             `json:"message"`
}

// OK reports whether the hold that the host had, if any, is over.
func (o Outcome) OK() bool {
	return o.Result == byoh.Released || o.Result == byoh.AlreadyEnded || o.Result == notHeld
}

func (o Outcome) String() string {
	return fmt.Sprintf("%s/%s: %s: %s", o.Namespace, o.Name, printable(string(o.Result)), printable(o.Message))
}

// Release asks the named hosts to end their present holds, and waits for their answers for at most patience.
// With no names, it takes every host in the scope that is held, or is stale and so may be. If a name is wrong, it asks no host.
func (s Scope) Release(ctx context.Context, names []string, patience time.Duration) ([]Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	hosts := s.hosts()
	if hosts.list(ctx); hosts.err != nil {
		return nil, hosts.explain()
	}
	chosen, err := choose(assemble(hosts.items, nil, time.Now()), names)
	if err != nil {
		return nil, err
	}
	go hosts.follow(ctx)

	outcomes, turns := make([]Outcome, len(chosen)), make(chan struct{}, maxRequests)
	var running sync.WaitGroup
	for i, h := range chosen {
		running.Go(func() {
			turns <- struct{}{}
			answer, earlier := s.request(ctx, h)
			<-turns
			if answer.Result == byoh.Requested {
				answer = s.awaitAnswer(ctx, hosts, h, earlier, patience)
			}
			outcomes[i] = Outcome{Namespace: h.Namespace, Name: h.Name, Result: answer.Result, Message: answer.Message}
		})
	}
	running.Wait()
	return outcomes, nil
}

// choose takes each name as HOST or NAMESPACE/HOST.
func choose(hosts []Host, names []string) (chosen []Host, err error) {
	if len(names) == 0 {
		return slices.DeleteFunc(hosts, func(h Host) bool { return !h.Phase.Holding() && h.Reason != stale.Reason }), nil
	}
	byName := map[string][]Host{}
	for _, h := range hosts {
		byName[h.Name], byName[h.key().String()] = append(byName[h.Name], h), []Host{h}
	}
	for _, name := range names {
		switch found := byName[strings.ToLower(name)]; {
		case len(found) == 0:
			return nil, fmt.Errorf("there is no ByoHost %q, so no host was released", name)
		case len(found) > 1:
			return nil, fmt.Errorf("%d namespaces have a ByoHost %q, so no host was released; name one, as in %s", len(found), name, found[0].key())
		case !slices.Contains(chosen, found[0]):
			chosen = append(chosen, found[0])
		}
	}
	return chosen, nil
}

// request asks for the end of the listed hold, and never of a hold that has begun since. earlier is the ByoHost's previous answer.
func (s Scope) request(ctx context.Context, listed Host) (answer, earlier byoh.Release) {
	switch {
	case listed.Phase == unknownPhase:
		return byoh.Release{Result: failed, Message: "nodegate does not report on it"}, earlier
	case !listed.Phase.Holding() && listed.Reason == stale.Reason:
		return byoh.Release{Result: failed, Message: listed.Message}, earlier
	case !listed.Phase.Holding():
		return byoh.Release{Result: notHeld, Message: "nothing is held"}, earlier
	case listed.hold == "":
		const why = "it shows no hold that can be ended from here (%s); run `nodegate release` on the host"
		return byoh.Release{Result: failed, Message: fmt.Sprintf(why, listed.Reason)}, earlier
	}
	const tries = 5
	for try := 1; ; try++ {
		host, err := s.get(ctx, listed)
		shown := host.Report()
		switch {
		case err == nil && host.Released(): // nothing may write during the host agent's clean-up
			return byoh.Release{Result: byoh.AlreadyEnded, Message: "its Machine has been deleted, which ends the join"}, earlier
		case err == nil && shown.Hold != listed.hold:
			return byoh.Release{Result: byoh.AlreadyEnded, Message: "that hold has just ended, and nothing was released"}, earlier
		case err == nil:
			err = byoh.RequestRelease(ctx, s.Client, &host)
		}
		if err == nil {
			return byoh.Release{Result: byoh.Requested}, shown.Release
		} else if !apierrors.IsConflict(err) || try == tries {
			return byoh.Release{Result: failed, Message: err.Error()}, earlier
		}
	}
}

func (s Scope) get(ctx context.Context, h Host) (byoh.Host, error) {
	return kube.Read[byoh.Host](ctx, s.Client.Get().AbsPath(byoh.Collection(h.Namespace), h.Name))
}

// awaitAnswer reads the ByoHost itself while the watch does not work, as for a user who may not watch.
func (s Scope) awaitAnswer(ctx context.Context, hosts *collection[byoh.Host, Host], asked Host, earlier byoh.Release, patience time.Duration) byoh.Release {
	for began := time.Now(); time.Since(began) < patience && clock.Sleep(ctx, 100*time.Millisecond); {
		watched, err := hosts.get(asked.key())
		answer := watched.release
		if err != nil && clock.Sleep(ctx, 2*time.Second) {
			host, _ := s.get(ctx, asked) // a failure is no answer
			answer = host.Report().Release
		}
		if answer.Hold == asked.hold && answer.Result != byoh.Requested && answer != earlier {
			return answer
		}
	}
	return byoh.Release{Result: unanswered, Message: "the request stands for this hold alone, and `nodegate fleet` shows when the hold has ended"}
}
