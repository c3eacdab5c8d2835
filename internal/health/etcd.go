package health

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"nodegate/internal/check"
	"nodegate/internal/kube"
	"nodegate/internal/worker"
)

// EtcdTarget is the unstacked etcd that a control plane's apiserver is configured with.
type EtcdTarget struct {
	// Servers is the value of --etcd-servers.
	Servers string
	// Credential is the CA and the client certificate.
	Credential kube.Endpoint
}

func (t EtcdTarget) connector(_ context.Context, network Network, _ Route, _ worker.Signal) connectFunc {
	p := &etcdProber{target: t, dial: network.Dial, spellings: &spellings{lookUp: network.LookUp, known: map[string][]string{}}}
	return func(life context.Context) probeFunc { return (&etcdConns{etcdProber: p, life: life}).probe }
}

// continues is false during a window, because a new prober would not notice a change of members since the old prober's last
// probe.
func (t EtcdTarget) continues(old Server, rule Rule) bool { return old == t && !rule.Measures() }

// etcdProber judges what the listed endpoints say of their health and their members.
type etcdProber struct {
	target    EtcdTarget
	dial      kube.DialFunc
	spellings *spellings

	mu      sync.Mutex
	members string
	// listing is the latest that could be seen.
	listing check.Check
	silent  silentEndpoints
}

func (p *etcdProber) judge(answers []etcdAnswer) (sample Sample) {
	answers = p.spellings.merge(answers)
	p.mu.Lock()
	defer p.mu.Unlock()
	defer func() { sample.Listing = p.listing }()
	if !slices.ContainsFunc(answers, func(a etcdAnswer) bool { return a.reached }) {
		return Sample{Result: check.Fail(check.EtcdUnreachable, "no etcd endpoint answers: %s", faults(answers))}
	}
	// Only a healthy member's list is sure to be current.
	source := slices.IndexFunc(answers, func(a etcdAnswer) bool { return a.fault == "" && len(a.Members) > 0 })
	if source < 0 {
		return p.withoutMembers(answers)
	}
	members := answers[source].Members
	// An endpoint that has left the cluster will never be healthy again, so it cannot be waited for.
	current := slices.DeleteFunc(slices.Clone(answers), func(a etcdAnswer) bool { return !slices.ContainsFunc(members, a.is) })
	p.listing = compareListing(answers, members)
	if fault := faults(current); fault != "" {
		return Sample{Result: check.Fail(check.EtcdUnhealthy, "%s", fault)}
	}
	sample.Result = check.Pass(check.Etcd, "healthy, with %d members", len(members))
	now := describe(members)
	if p.members != "" && p.members != now {
		sample.Change = check.Fail(check.EtcdMembershipChanged, "etcd's members changed from [%s] to [%s]", p.members, now)
	}
	p.members = now
	return sample
}

// withoutMembers cannot tell a removed endpoint from a broken endpoint, so it settles for a majority.
func (p *etcdProber) withoutMembers(answers []etcdAnswer) Sample {
	healthy := 0
	for _, a := range answers {
		if a.fault == "" {
			healthy++
		}
	}
	if healthy*2 <= len(answers) {
		return Sample{Result: check.Fail(check.EtcdUnhealthy, "%s", faults(answers))}
	}
	if p.members == "" {
		p.listing = check.Warn(check.EtcdMembersUnknown, "etcd does not serve its member list over HTTP")
	}
	return Sample{Result: check.Pass(check.Etcd, "%d of %d endpoints are healthy", healthy, len(answers))}
}

func (a etcdAnswer) is(m etcdMember) bool {
	return a.Header.Member == m.ID || slices.Contains(m.ClientURLs, a.url)
}

func compareListing(answers []etcdAnswer, members []etcdMember) check.Check {
	var differences []string
	indirect := false
	for _, a := range answers {
		switch i := slices.IndexFunc(members, a.is); {
		case i < 0:
			differences = append(differences, a.url+" is not a member")
		case !slices.Contains(members[i].ClientURLs, a.url):
			indirect = true // perhaps a balancer, which stands for every member
		}
	}
	for _, m := range members {
		listed := slices.ContainsFunc(answers, func(a etcdAnswer) bool { return a.is(m) })
		if !listed && !indirect && !m.IsLearner && len(m.ClientURLs) > 0 {
			differences = append(differences, m.ClientURLs[0]+" is a member, but is not listed")
		}
	}
	if len(differences) == 0 {
		return check.Pass(check.EtcdEndpoints, "the apiserver's etcd endpoints match the members")
	}
	slices.Sort(differences)
	return check.Warn(check.EtcdEndpointsOutdated,
		"this machine was built with outdated etcd endpoints, and Cluster API will probably replace it: %s", strings.Join(differences, "; "))
}

func describe(members []etcdMember) string {
	var names []string
	for _, m := range members {
		name := fmt.Sprintf("%s/%.6s", m.Name, m.ID)
		switch {
		case m.Name == "":
			name = "unstarted" + name
		case m.IsLearner:
			name += " (learner)"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func faults(answers []etcdAnswer) string {
	var found []string
	for _, a := range answers {
		if a.fault != "" {
			found = append(found, a.fault)
		}
	}
	return strings.Join(found, "; ")
}
