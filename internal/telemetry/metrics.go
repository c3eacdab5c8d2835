package telemetry

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"nodegate/internal/check"
	"nodegate/internal/gate"
)

// Metrics is the agent's Prometheus registry. Label values come from fixed lists, and each series starts at zero.
type Metrics struct {
	Registry *prometheus.Registry

	status   atomic.Pointer[Status]
	probes   *prometheus.HistogramVec
	restarts *prometheus.CounterVec

	phase, checkState, checkReason, holds, holdSeconds, holdEnded, stable, required, id, mismatch *prometheus.Desc
}

// NewMetrics returns the registry.
func NewMetrics(version string) *Metrics {
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("nodegate_"+name, help, labels, nil)
	}
	m := &Metrics{
		Registry: prometheus.NewRegistry(),
		probes: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "nodegate_probe_duration_seconds", Help: "How long probes took, failed ones included.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2, 5},
		}, []string{"check"}),
		restarts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "nodegate_window_restarts_total", Help: "Runs of good samples that were broken, by cause.",
		}, []string{"check", "reason"}),

		phase:       desc("phase", "1 for the present phase.", "phase"),
		checkState:  desc("check_state", "1 for each check's present state; all 0 where it does not apply.", "check", "state"),
		checkReason: desc("check_reason", "1 for the reason of each check that fails or warns.", "check", "reason"),
		holds:       desc("holds_total", "Holds that have ended on this host, across restarts.", "hold", "outcome"),
		holdSeconds: desc("hold_duration_seconds", "Length of the present hold so far, or else of the latest one.", "hold"),
		holdEnded:   desc("hold_end_timestamp_seconds", "When the latest hold ended, under its outcome; otherwise 0.", "hold", "outcome"),
		stable:      desc("window_stable_seconds", "How much of the endpoint's window is filled; 0 while none is measured."),
		required:    desc("window_required_seconds", "The length of the window; 0 while none is measured."),
		id:          desc("provider_id_info", "The recorded providerID; empty if there is none.", "provider_id", "source"),
		mismatch:    desc("provider_id_mismatch", "1 if the ID conflicts with the Node's, or belongs to another host."),
	}
	for _, name := range check.Names() {
		if name.Definition().History != check.HistoryOfProbes {
			continue
		}
		m.probes.WithLabelValues(string(name))
		for _, reason := range slices.DeleteFunc(check.Reasons(name), check.Reason.Pending) {
			m.restarts.WithLabelValues(string(name), string(reason))
		}
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "nodegate_build_info", Help: "The agent's version.",
		ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	})
	build.Set(1)
	m.Registry.MustRegister(m, m.probes, m.restarts, build,
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	return m
}

// Update sets what the next scrape shows.
func (m *Metrics) Update(s Status) { m.status.Store(&s) }

// Probed counts a sample, and the broken run if it ended one.
func (m *Metrics) Probed(name check.Name, took time.Duration, restart check.Check) {
	m.probes.WithLabelValues(string(name)).Observe(took.Seconds())
	if restart.Name == name {
		m.restarts.WithLabelValues(string(name), string(restart.Reason)).Inc()
	}
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(ch chan<- *prometheus.Desc) { prometheus.DescribeByCollect(m, ch) }

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(ch chan<- prometheus.Metric) {
	var s Status
	if latest := m.status.Load(); latest != nil {
		s = *latest
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, phase := range gate.Phases {
		gauge(m.phase, oneIf(s.Phase == phase), string(phase))
	}
	for _, name := range check.Names() {
		c := s.Check(name)
		gauge(m.checkState, oneIf(c.OK && !c.Warning), string(name), "ok")
		gauge(m.checkState, oneIf(c.Warning), string(name), "warning")
		gauge(m.checkState, oneIf(c.Faulty()), string(name), "failing")
		gauge(m.checkState, oneIf(c.Blocks() && !c.Faulty()), string(name), "pending")
		for _, reason := range check.Reasons(name) {
			gauge(m.checkReason, oneIf(c.Reason == reason), string(name), string(reason))
		}
	}
	for _, kind := range gate.Kinds {
		hold := s.Hold(kind)
		gauge(m.holdSeconds, hold.Seconds, string(kind))
		for _, outcome := range gate.Outcomes {
			gauge(m.holdEnded, oneIf(hold.Outcome == outcome)*float64(max(0, hold.Ended.Unix())), string(kind), string(outcome))
			ch <- prometheus.MustNewConstMetric(m.holds, prometheus.CounterValue,
				float64(s.Totals[gate.TotalKey(kind, outcome)]), string(kind), string(outcome))
		}
	}
	var window Window
	if s.Window != nil {
		window = *s.Window
	}
	gauge(m.stable, min(window.StableSeconds, window.RequiredSeconds))
	gauge(m.required, window.RequiredSeconds)
	if !s.Recorded {
		s.ProviderID, s.Source = "", ""
	}
	gauge(m.id, 1, s.ProviderID, s.Source)
	conflicts := []check.Reason{check.IDConflict, check.IDMismatch, check.IDFromOtherHost}
	gauge(m.mismatch, oneIf(slices.Contains(conflicts, s.Check(check.ProviderID).Reason)))
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
