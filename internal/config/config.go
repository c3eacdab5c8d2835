// Package config reads and validates the agent's settings.
package config

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"nodegate/internal/providerid/provider"
)

// DefaultPath is where a package puts the config.
const DefaultPath = "/etc/nodegate/config.yaml"

// Where `make eksa-image` puts the config and the program.
const (
	EKSAPath = "/opt/nodegate/config.yaml"
	EKSABin  = "/opt/nodegate/bin"
)

// Config is the whole of the settings. The table of keys describes each.
type Config struct {
	ProviderID provider.Settings
	// NamesProvider tells `provider: none` from a config that has lost its provider.
	NamesProvider bool
	APIServer     APIServer
	CNI           CNI
	ClusterAPI    ClusterAPI
	Hold          Hold
	Metrics       Metrics
	// Checks are the operator's, by name.
	Checks []Check
}

// Switch is a setting whose default depends on the host.
type Switch string

// The values of a Switch, besides "false".
const (
	Auto Switch = "auto"
	On   Switch = "true"
)

// Or is the setting's value on a host whose default is byDefault.
func (s Switch) Or(byDefault bool) bool { return s == On || (s == Auto && byDefault) }

// APIServer says what a stable endpoint is.
type APIServer struct {
	StableFor, ProbeInterval, ProbeTimeout time.Duration
	// ConnectInterval is the time between new connections during a calm hold.
	ConnectInterval time.Duration
	// Endpoint and CA (PEM) are for use before kubelet has a kubeconfig.
	Endpoint, CA string
}

// Values of cni.source.
const (
	SourceDaemonSet = "daemonset"
	SourceHost      = "host"
)

// CNI says what a working CNI is.
type CNI struct {
	Source, Expect          string
	HealthURL, HealthCAFile string
	Latch, MoveLeftovers    bool
	Trial                   Switch
	// ConfDir and BinDir override what the runtime reports. BinDir is a colon-separated list.
	ConfDir, BinDir string
}

// ClusterAPI says whether and how to reach the management cluster of a BYOH host.
type ClusterAPI struct {
	Enabled bool
	// ReportWhileObserving lets observe mode write to the ByoHost.
	ReportWhileObserving bool
	// Kubeconfig and Namespace are discovered if they are empty.
	Kubeconfig, Namespace string
}

// Values of hold.onTimeout.
const (
	OnTimeoutRelease = "release"
	OnTimeoutFail    = "fail"
)

// Values of hold.mode.
const (
	ModeEnforce = "enforce"
	ModeObserve = "observe"
)

// Hold says when to hold, and for how long.
type Hold struct {
	Mode                           string
	Timeout                        time.Duration
	OnTimeout                      string
	AfterReboot, FirstControlPlane bool
	WhenCNIBreaks                  bool
	Cordon                         Switch
	// KarpenterStartupTaints says that the NodePool lists the hold's taint among its startupTaints.
	KarpenterStartupTaints bool
}

// Values of metrics.address. MetricsOff opens no port.
const (
	DefaultMetricsAddress = ":20258"
	MetricsOff            = "off"
)

// Metrics configures the HTTP port.
type Metrics struct {
	Address, WebConfigFile string
	// ShowDetails shows the full status to other hosts that have not authenticated.
	ShowDetails bool
}

// Default is what an empty file gives.
func Default() Config {
	return Config{
		ProviderID: provider.Settings{Name: provider.None, MetadataURL: provider.DefaultMetadataURL},
		APIServer: APIServer{
			StableFor:       15 * time.Second, // kube-vip's lease: a shorter window cannot see a failover
			ProbeInterval:   500 * time.Millisecond,
			ProbeTimeout:    2 * time.Second,
			ConnectInterval: 5 * time.Second,
		},
		CNI:        CNI{Source: SourceDaemonSet, Latch: true, Trial: Auto},
		ClusterAPI: ClusterAPI{Enabled: true},
		Hold:       Hold{Mode: ModeEnforce, Cordon: Auto, Timeout: 5 * time.Minute, OnTimeout: OnTimeoutRelease}, // half of a MachineHealthCheck's default
		Metrics:    Metrics{Address: DefaultMetricsAddress},
	}
}

// Observes reports whether the agent only says what it would hold.
func (c Config) Observes() bool { return c.Hold.Mode == ModeObserve }

// ReportsToByoHost reports whether the agent may write its report on a ByoHost.
func (c Config) ReportsToByoHost() bool {
	return c.ClusterAPI.Enabled && (!c.Observes() || c.ClusterAPI.ReportWhileObserving)
}

// Warning is empty unless the config is probably not what was meant.
func (c Config) Warning(name string) string {
	if c.NamesProvider {
		return ""
	}
	return name + " names no providerID.provider, so no providerID will be set at a join"
}

// validate finds values that are each valid, but conflict with each other.
func (c Config) validate() error {
	api := c.APIServer
	switch {
	case api.StableFor >= c.Hold.Timeout:
		return fmt.Errorf("hold.timeout (%s) must be longer than apiserver.stableFor (%s), or no window could ever fill",
			c.Hold.Timeout, api.StableFor)
	case api.CA != "" && api.Endpoint == "":
		return errors.New("apiserver.ca needs apiserver.endpoint")
	case c.CNI.HealthCAFile != "" && !strings.HasPrefix(c.CNI.HealthURL, "https:"):
		return errors.New("cni.healthCAFile needs a cni.healthURL that begins with https")
	case c.CNI.MoveLeftovers && c.CNI.Source == SourceHost:
		return errors.New("cni.moveLeftovers must be false with cni.source: host, or it would move the host's own config aside")
	}
	return c.ProviderID.Validate()
}
