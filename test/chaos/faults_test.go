//go:build long

package chaos

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"nodegate/test/lab"
)

// recovery is how long after a fault the agent may still be unable to write: a restart, or a request's timeout.
const recovery = 4 * time.Second

// aftermath covers a restart that systemd has queued, and has yet to begin.
const aftermath = 500 * time.Millisecond

// watchdog is that of the daemon's unit.
const watchdog = 30 * time.Second

const churnLinks = `systemd-run -q -p RuntimeMaxSec=5 sh -c 'while sleep 0.05; do
	ip link add a type veth peer name b; ip addr add 10.99.0.1/24 dev a; ip link set a up; ip link del a; done'`

var networkFaults = map[string]lab.Fault{"drop": lab.Drop, "hang": lab.Hang, "reset": lab.Reset, "refuse": lab.Refuse}

func (r *run) play(steps []step) {
	for _, s := range steps {
		time.Sleep(s.rest)
		if s.outage == "" {
			r.disrupt(s)
			continue
		}
		during, began := r.during(), time.Now()
		r.setOutage(s.outage)
		o := span{what: s.outage, from: time.Now()}
		r.testbed.count(s.outage + during)
		if s.disruption != "" {
			r.disrupt(s)
		}
		time.Sleep(s.length - time.Since(o.from))
		o.to = time.Now()
		r.setOutage("")
		r.outages, r.cutOff = append(r.outages, o), append(r.cutOff, span{s.outage, began, o.to.Add(recovery)})
	}
}

// during says what the host is doing, without asking the agent.
func (r *run) during() string {
	versions := r.c.History(r.host.Name)
	switch {
	case released(r.readStarts()).IsZero():
		return inRegistration
	case len(versions) > 0 && lab.CordonedByAgent(&versions[len(versions)-1].Object):
		return underCordon
	case len(versions) > 0 && held(&versions[len(versions)-1].Object):
		return inScheduling
	}
	return " outside a hold"
}

func (r *run) setOutage(name string) {
	if code, _ := strconv.Atoi(name); r.fronted {
		r.refusal.Store(int32(code))
	} else {
		r.host.Break(networkFaults[name])
	}
}

func (r *run) disrupt(s step) {
	disruption := s.disruption
	if disruption == moveVIP || disruption == restartAPIServer {
		r.testbed.clusterFault.Lock()
		defer r.testbed.clusterFault.Unlock()
	}
	w, during, began := r.host, r.during(), time.Now()
	hit := true
	switch disruption {
	case killWait:
		hit = w.OK("pkill -KILL -f '^/usr/bin/nodegate wait'")
	case killDaemon:
		hit = w.OK("pkill -KILL -f '^/usr/bin/nodegate run'")
		r.cutOff = append(r.cutOff, span{disruption, began, time.Now().Add(recovery)})
	case restartRuntime:
		w.Run("systemctl restart containerd")
	case restartKubelet:
		w.Run("systemctl restart --no-block kubelet")
	case churn:
		w.Run(churnLinks)
	case powerOff:
		w.PowerOff()
		r.outages, r.kubeadmLost = append(r.outages, span{disruption, began, time.Now()}), true
		w.PowerOn()
		r.cutOff = append(r.cutOff, span{disruption, began, time.Now().Add(recovery)})
	case moveVIP, restartAPIServer:
		r.testbed.disrupt(disruption)
	case stopDaemon:
		w.Run("systemctl stop nodegate")
	case freezeDaemon, hangDaemon:
		if hit = w.OK("pkill -STOP -f '^/usr/bin/nodegate run'"); disruption == hangDaemon {
			r.cutOff = append(r.cutOff, span{disruption, began, time.Now().Add(watchdog + recovery)})
			break
		}
		time.Sleep(s.length)
		w.Run("pkill -CONT -f '^/usr/bin/nodegate run' || true")
	case upgrade:
		w.Run("dpkg --force-confold -i " + r.testbed.newer)
	case clearCondition:
		r.c.Must(http.MethodPatch, "/api/v1/nodes/"+w.Name+"/status", fmt.Sprintf(
			`{status: {conditions: [{type: %s, status: "False", reason: %s, lastHeartbeatTime: %q}]}}`, unavailable, clearedByCNI, time.Now().UTC().Format(time.RFC3339)))
	case fillDisk:
		w.Run("cat /dev/zero >/var/lib/nodegate/filler || true")
		time.Sleep(s.length)
		w.Run("rm /var/lib/nodegate/filler")
	case rename:
		hit = r.rename(s.length)
	}
	r.disruptions = append(r.disruptions, span{disruption, began, time.Now().Add(aftermath)})
	if hit {
		r.testbed.count(disruption + during)
	}
}

// rename gives the host another name for a while. It reports false if kubelet is about to register, and would do so under that name.
func (r *run) rename(length time.Duration) bool {
	w, registered := r.host, len(r.c.History(r.host.Name)) > 0
	if !registered {
		time.Sleep(lag) // the outage is on, so a hold that has not ended by now will not
		if r.during() != inRegistration {
			return false
		}
	}
	w.Run("hostname renamed-" + w.Name)
	time.Sleep(length)
	w.Run("hostname " + w.Name)
	if registered { // as the remedy says
		r.disrupt(step{disruption: restartKubelet})
	}
	return true
}

func (a *testbed) disrupt(disruption string) {
	if disruption == moveVIP {
		began := time.Now()
		a.holders[0].MoveVIP(a.holders[1])
		a.holders[0], a.holders[1] = a.holders[1], a.holders[0]
		// The move fell somewhere between the two times, and the checker counts only what is certain.
		a.with(func() { a.moves = append(a.moves, span{disruption, time.Now(), began}) })
		return
	}
	a.First.StopStaticPod("kube-apiserver")
	stopped := time.Now()
	a.First.StartStaticPod("kube-apiserver")
	unready := a.First.AwaitAPIServer()
	a.with(func() { a.restarts = append(a.restarts, span{disruption, stopped, unready}) })
	// Their watches would back off for a minute, and a scheduler that sees nothing cannot bind a pod wrongly.
	for _, name := range controllers {
		a.First.StopStaticPod(name)
		a.First.StartStaticPod(name)
	}
}

// front refuses everything during an outage. Otherwise it loses the reply to kubelet's
// creation of the Node, and to every other write of the agent's.
func (r *run) front() func(http.ResponseWriter, *http.Request, http.Handler) {
	var created atomic.Bool
	var patches atomic.Int32
	return func(w http.ResponseWriter, req *http.Request, apiserver http.Handler) {
		var lost string
		switch code := int(r.refusal.Load()); {
		case code != 0:
			w.Header().Set("Retry-After", "1")
			http.Error(w, http.StatusText(code), code)
			return
		case req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/nodes") && !created.Load():
			lost = lostCreate
		case req.Method == http.MethodPatch && req.UserAgent() == "nodegate" && patches.Add(1)%2 == 1:
			lost = lostPatch
		default:
			apiserver.ServeHTTP(w, req)
			return
		}
		reply := httptest.NewRecorder()
		if apiserver.ServeHTTP(reply, req); reply.Code < http.StatusMultipleChoices {
			r.testbed.count(lost)
			created.Store(true)
		}
		panic(http.ErrAbortHandler)
	}
}
