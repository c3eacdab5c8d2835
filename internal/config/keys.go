package config

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"nodegate/internal/providerid/provider"
)

// This file has the table of keys, but for a check's, which are in checks.go.
// The parser, the reference and the JSON Schema all go by it.

// field is one key's place in a Config.
type field struct {
	Form
	meaning string
	get     func() string
	// set stores a value, or says what is allowed.
	set func(value string) error
}

func fieldOf[T any](place *T, v values[T]) field {
	return field{
		Form: v.Form,
		get:  func() string { return fmt.Sprint(*place) },
		set: func(value string) (err error) {
			*place, err = v.parse(value)
			return err
		},
	}
}

func (f field) means(meaning string) field {
	f.meaning = meaning
	return f
}

// Key describes a key to people and to editors.
type Key struct {
	Name, Default, Meaning string
	Form
}

// Keys lists every key but those of the checks, as section.key.
func Keys() []Key { return describe(new(Default()).keys()) }

// CheckKeys lists the keys of one check.
func CheckKeys() []Key { return describe(new(newCheck("")).keys()) }

func describe(fields map[string]field) (keys []Key) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		keys = append(keys, Key{name, fields[name].get(), fields[name].meaning, fields[name].Form})
	}
	return keys
}

func (c *Config) keys() map[string]field {
	id, api := &c.ProviderID, &c.APIServer
	keys := map[string]field{
		"providerID.provider": oneOf(&id.Name, provider.Names()...).means(
			"Where the ID comes from. The package's config sets `auto`. If the key is absent, `validate` and `doctor` warn."),
		"providerID.value": fieldOf(&id.Value, anyText).means(
			"The whole ID, in place of the provider's own source. It is still checked against the provider's format."),
		"providerID.file": fieldOf(&id.File, paths).means(
			"A file that holds the whole ID. The join waits until it does."),
		"providerID.metadataURL": fieldOf(&id.MetadataURL, httpURLs).means(
			"The metadata service of `aws` and `aws-snow`."),
		"apiserver.stableFor": duration(&api.StableFor, time.Millisecond, time.Hour).means(
			"The window: how long the endpoint has to be stable. Make it at least your VIP's failover time."),
		"apiserver.probeInterval": duration(&api.ProbeInterval, 100*time.Millisecond, 10*time.Second).means(
			"The time between requests on the open connection during a hold. It is doubled ahead of a join."),
		"apiserver.probeTimeout": duration(&api.ProbeTimeout, 100*time.Millisecond, 10*time.Second).means(
			"How long nothing may be answered, beyond what the link needs, before the window restarts."),
		"apiserver.connectInterval": duration(&api.ConnectInterval, 100*time.Millisecond, time.Minute).means(
			"The time between new connections during a calm hold. It is never less than the probe interval."),
		"apiserver.endpoint": fieldOf(&api.Endpoint, endpoints).means(
			"The cluster's endpoint, so that the window can fill ahead of the join. Those probes carry no credential. The endpoint of a BYOH claim takes its place."),
		"apiserver.ca": fieldOf(&api.CA, pemCertificates).means(
			"The CA of `apiserver.endpoint`, in PEM or base64. Without it, the server is first verified at the join."),
		"cni.source": oneOf(&c.CNI.Source, SourceDaemonSet, SourceHost).means(
			"`daemonset` holds pods until CNI works. `host` holds registration, for a CNI that is part of the host."),
		"cni.expect": fieldOf(&c.CNI.Expect, anyText).means(
			"The `name` that the CNI config must have. That network may then be a sample network, or have a range other than the Node's."),
		"cni.healthURL": fieldOf(&c.CNI.HealthURL, httpURLs).means(
			"A URL that must answer 2xx before CNI counts as verified. At a join it is awaited in the second stage, so its pod may be on the pod network."),
		"cni.healthCAFile": fieldOf(&c.CNI.HealthCAFile, paths).means(
			"A PEM file with the CA of `cni.healthURL`. It is read at each check."),
		"cni.latch": fieldOf(&c.CNI.Latch, booleans).means(
			"Keep a new Node NotReady with the latch until CNI works."),
		"cni.trial": fieldOf(&c.CNI.Trial, toggles).means(
			"Prove a new node with a real pod. `auto` is `true`, except on Bottlerocket."),
		"cni.moveLeftovers": fieldOf(&c.CNI.MoveLeftovers, booleans).means(
			"At a join, rename every CNI config to `*.nodegate-leftover`. Not with `cni.source: host`."),
		"cni.confDir": fieldOf(&c.CNI.ConfDir, paths).means(
			"Overrides the directory that containerd reports, or that CRI-O's config names."),
		"cni.binDir": fieldOf(&c.CNI.BinDir, paths).means(
			"Overrides the runtime's directories of plugins, with `:` between them. Where neither names any, they are `/opt/cni/bin:/usr/libexec/cni`."),
		"clusterAPI.enabled": fieldOf(&c.ClusterAPI.Enabled, booleans).means(
			"Watch and write the host's ByoHost, where the BYOH host agent's kubeconfig exists. If you turn it off while the daemon is stopped, the condition and the label stay on the ByoHost."),
		"clusterAPI.kubeconfig": fieldOf(&c.ClusterAPI.Kubeconfig, paths).means(
			"The BYOH host agent's kubeconfig, if it is not `/root/.byoh/config` or `/.byoh/config`."),
		"clusterAPI.namespace": fieldOf(&c.ClusterAPI.Namespace, namespaces).means(
			"The ByoHost's namespace. Without it, nodegate looks for the ByoHost that has this host's name and MAC address."),
		"hold.mode": oneOf(&c.Hold.Mode, ModeEnforce, ModeObserve).means(
			"`observe` changes nothing about a join, and says what would have been held."),
		"hold.timeout": duration(&c.Hold.Timeout, time.Second, 24*time.Hour).means(
			"Each hold's deadline. It must be longer than the window."),
		"hold.onTimeout": oneOf(&c.Hold.OnTimeout, OnTimeoutRelease, OnTimeoutFail).means(
			"At the deadline, `release` lets the node go on, and `fail` ends the join or keeps the Node from taking pods."),
		"hold.cordon": fieldOf(&c.Hold.Cordon, toggles).means(
			"Keep workloads off a new node with a cordon until it has proved itself. `auto` is `true`, except on Bottlerocket and on Karpenter's nodes."),
		"hold.whenCNIBreaks": fieldOf(&c.Hold.WhenCNIBreaks, booleans).means(
			"Hold scheduling again once CNI has been broken for 30 s."),
		"hold.afterReboot": fieldOf(&c.Hold.AfterReboot, booleans).means(
			"Hold scheduling after each boot too. MetalLB withdraws the node's addresses meanwhile."),
		"hold.firstControlPlane": fieldOf(&c.Hold.FirstControlPlane, booleans).means(
			"Keep the first control plane unregistered until the endpoint is stable."),
		"hold.karpenterStartupTaints": fieldOf(&c.Hold.KarpenterStartupTaints, booleans).means(
			"Set `NetworkUnavailable` on Karpenter's nodes too, because their NodePool lists that taint."),
		"metrics.address": fieldOf(&c.Metrics.Address, listenAddresses).means(
			"Where to listen, or `off`."),
		"metrics.showDetails": fieldOf(&c.Metrics.ShowDetails, booleans).means(
			"Show the full status to other hosts that do not authenticate."),
		"metrics.webConfigFile": fieldOf(&c.Metrics.WebConfigFile, paths).means(
			"A file with TLS settings and passwords for the port, in the format of Prometheus's exporter-toolkit."),
		"clusterAPI.reportWhileObserving": fieldOf(&c.ClusterAPI.ReportWhileObserving, booleans).means(
			"In observe mode, write the condition and the heartbeat on the ByoHost, so that `nodegate fleet` shows what would have been held."),
	}
	for name, part := range id.Parts.ByName() {
		keys["providerID.parts."+name] = fieldOf(part, anyText).means("A part of the ID, for the providers that need it.")
	}
	for i := range c.Checks {
		c.Checks[i].addKeys(keys)
	}
	return keys
}
