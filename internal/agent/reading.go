package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"nodegate/internal/byoh"
	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
	"nodegate/internal/hostfs"
	"nodegate/internal/register"
)

// reading is the config and the host at one moment.
type reading struct {
	// at is an uptime.
	at          time.Duration
	config      config.Config
	configCheck check.Check
	join        joinConfig
	host        register.Host
	markers     []hostfs.Marker

	// claimedEndpoint is the endpoint that the host was read with.
	claimedEndpoint string
	byoHost         byoh.Target
	noByoHost       check.Check
}

// read keeps lastGood in force if the config does not load. It writes nothing.
func read(ctx context.Context, o Options, lastGood config.Config, claimedEndpoint string) reading {
	settings, err := LoadSettings(ctx, o)
	r := reading{config: settings.Config, join: settings.join, claimedEndpoint: claimedEndpoint}
	r.configCheck = check.Pass(check.Config, "%s is valid", cmp.Or(strings.Join(settings.Files, " with "), "there is no file, and the default"))
	if err != nil {
		lastGood.ClusterAPI = settings.ClusterAPI
		r.config, r.configCheck = copiedConfig(o, lastGood), check.Fail(check.ConfigInvalid, "%v", err)
		r.config.Hold.Mode = settings.Hold.Mode
	} else {
		r.markers = settings.markers(o)
	}
	r.config.CNI.Latch = r.config.CNI.Latch && o.LatchTimer != nil
	r.config.ProviderID = r.config.ProviderID.Choose(func() (string, bool) { return o.HostAgent.Evident(o.Root, r.config.ClusterAPI) })
	r.host = o.Reader.Observe(ctx, withClaim(r.config, claimedEndpoint))
	if store := o.Store(); r.host.Repairing {
		r.host.Host = r.host.AsJoiningIfKnown(store.Load().Join, store.ObservedStart().Join)
	}
	r.byoHost, r.noByoHost = o.HostAgent.Target(o.Root, r.config.ClusterAPI)
	if warning := r.config.Warning(o.ConfigPath); warning != "" && r.configCheck.OK && r.host.GivenID == "" && !r.host.ExternalCloud {
		r.configCheck = check.Warn(check.ProviderNotSet, "%s", warning)
	}
	r.at = o.Clock().Up
	return r
}

func copiedConfig(o Options, otherwise config.Config) config.Config {
	content, readErr := hostfs.Read(o.configCopy())
	if c, err := config.Parse(o.configCopy(), content); readErr == nil && err == nil {
		return c
	}
	return otherwise
}

// lifetime is how long the reading stands without a file event, in case one is missed or cannot be had.
func (r reading) lifetime(s gate.State) time.Duration {
	// No file changes when a script starts kubelet, and only kubelet's command line may name the runtime.
	if r.host.Situation.Joining() || (s.Scheduling.Active && r.host.Runtime == "") {
		return time.Second
	}
	return 30 * time.Second
}

func (r reading) policy() gate.Policy {
	c := r.config
	// The second stage has never run on a real Bottlerocket.
	onByDefault := !r.host.Platform.IsBottlerocket()
	hasChecks := c.CNI.HealthURL != "" || slices.ContainsFunc(c.Checks, func(c config.Check) bool { return c.Holds == config.HoldsScheduling })
	trial := c.CNI.Trial.Or(onByDefault)
	return gate.Policy{
		Trial: trial, SecondStage: trial || hasChecks,
		Cordon: c.Hold.Cordon.Or(onByDefault), KarpenterCordon: c.Hold.Cordon == config.On, WhenCNIBreaks: c.Hold.WhenCNIBreaks,
		Observe: c.Observes(), Timeout: c.Hold.Timeout, FailOnTimeout: c.Hold.OnTimeout == config.OnTimeoutFail,
		HostCNI: c.CNI.Source == config.SourceHost, Latch: c.CNI.Latch, MoveLeftovers: c.CNI.MoveLeftovers,
		AfterReboot: c.Hold.AfterReboot, FirstControlPlane: c.Hold.FirstControlPlane, KarpenterStartupTaints: c.Hold.KarpenterStartupTaints,
	}
}
