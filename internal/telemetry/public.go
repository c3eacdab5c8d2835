package telemetry

import (
	"net/http"
	"net/netip"
	"slices"

	"sigs.k8s.io/yaml"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/hostfs"
)

// trusts reports whether a client may see addresses, paths and other programs' errors.
func trusts(r *http.Request, settings config.Metrics) bool {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	// A proxy on this host speaks for some other client.
	proxied := slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"}, func(name string) bool { return r.Header.Get(name) != "" })
	if settings.ShowDetails || (peer.Addr().IsLoopback() && !proxied) || (r.TLS != nil && len(r.TLS.VerifiedChains) > 0) {
		return true
	}
	// If the web config has this user, the request has come through its check of the password.
	var web struct {
		Users map[string]string `json:"basic_auth_users"`
	}
	user, _, hasPassword := r.BasicAuth()
	content, err := hostfs.Read(settings.WebConfigFile)
	return hasPassword && err == nil && yaml.Unmarshal(content, &web) == nil && web.Users[user] != ""
}

// public is the status for any other client: phases, check names, reason codes and times, with each reason's fixed remedy.
// It names each field that it keeps, so a new field stays private.
func (s Status) public() Status {
	fixed := func(checks []check.Check) []check.Check {
		shown := make([]check.Check, len(checks))
		for i, c := range checks {
			shown[i] = c.WithFixedText(s.Platform)
		}
		return shown
	}
	p := Status{
		Phase: s.Phase, Mode: s.Mode, Situation: s.Situation, Recorded: s.Recorded, Window: s.Window, Holds: s.Holds,
		Checks: fixed(s.Checks), Causes: fixed(s.Causes), Awaiting: fixed(s.Awaiting), History: []Entry{},
	}
	if would := s.Observed; would != nil {
		p.Observed = &Observed{Phase: would.Phase, Holds: would.Holds, Awaiting: fixed(would.Awaiting)}
	}
	for _, e := range s.History {
		p.History = append(p.History, Entry{Time: e.Time, Kind: e.Kind, Reason: e.Reason, Then: e.Then, Seconds: e.Seconds, Ongoing: e.Ongoing})
	}
	p.Summary = Summarize(p)
	return p
}
