package telemetry

import (
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"nodegate/internal/check"
	"nodegate/internal/config"
	"nodegate/internal/gate"
)

// Metrics is the agent's Prometheus registry. Label values come from fixed lists, and each series starts at zero.
type Metrics struct {
	Registry *prometheus.Registry

	status   atomic.Pointer[Status]
	probes   *prometheus.HistogramVec
	restarts *prometheus.CounterVec
}

// NewMetrics returns the registry.
func NewMetrics(version string) *Metrics {
	m := &Metrics{
		Registry: prometheus.NewRegistry(),
		probes: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "nodegate_probe_duration_seconds", Help: "How long probes took, failed ones included.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2, 5},
		}, []string{"check"}),
		restarts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "nodegate_window_restarts_total", Help: "Runs of good samples that were broken, by cause.",
		}, []string{"check", "reason"}),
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
	phaseIs := metric(ch, "phase", "1 for the present phase.", "phase")
	awaited := metric(ch, "hold_awaiting_info", "1 for the root cause that the present hold waits for; 0, with empty labels, if there is none.", "hold", "check", "reason")
	checkState := metric(ch, "check_state", "1 for each check's present state; all 0 where it does not apply.", "check", "state")
	checkReason := metric(ch, "check_reason", "1 for the reason of each check that fails or warns.", "check", "reason")
	holds := metric(ch, "holds_total", "Holds that have ended on this host, across restarts.", "hold", "outcome")
	holdSeconds := metric(ch, "hold_duration_seconds", "Length of the present hold so far, or else of the latest one.", "hold")
	holdEnded := metric(ch, "hold_end_timestamp_seconds", "When the latest hold ended, under its outcome; otherwise 0.", "hold", "outcome")
	stable := metric(ch, "window_stable_seconds", "How much of the endpoint's window is filled; 0 while none is measured.")
	required := metric(ch, "window_required_seconds", "The length of the window; 0 while none is measured.")
	idInfo := metric(ch, "provider_id_info", "The recorded providerID; empty if there is none.", "provider_id", "source")
	mismatch := metric(ch, "provider_id_mismatch", "1 if the ID conflicts with the Node's, or belongs to another host.")

	for _, phase := range gate.Phases {
		phaseIs(oneIf(s.Phase == phase), string(phase))
	}
	if s.Phase.Holding() && len(s.Awaiting) > 0 {
		awaited(1, string(s.Phase.Kind()), string(s.Awaiting[0].Name), string(s.Awaiting[0].Reason))
	} else {
		awaited(0, "", "", "")
	}
	collectObserved(ch, s)
	for _, definition := range s.Checks.Table() {
		name := definition.Name
		c, reasons := s.Check(name), check.Reasons(name)
		if len(reasons) == 0 {
			reasons = check.Reasons(check.Custom)
		}
		if reasons = slices.DeleteFunc(reasons, check.Reason.OnlyDoctor); len(reasons) == 0 {
			continue
		}
		checkState(oneIf(c.OK && !c.Warning), string(name), "ok")
		checkState(oneIf(c.Warning), string(name), "warning")
		checkState(oneIf(c.Faulty()), string(name), "failing")
		checkState(oneIf(c.Blocks() && !c.Faulty()), string(name), "pending")
		for _, reason := range reasons {
			checkReason(oneIf(c.Reason == reason), string(name), string(reason))
		}
	}
	for _, kind := range gate.Kinds {
		hold := s.Holds.Get(kind)
		holdSeconds(hold.Seconds, string(kind))
		for _, outcome := range gate.Outcomes {
			holdEnded(oneIf(hold.Outcome == outcome)*float64(max(0, hold.Ended.Unix())), string(kind), string(outcome))
			holds(float64(s.Totals[gate.TotalKey(kind, outcome)]), string(kind), string(outcome))
		}
	}
	var window Window
	if s.Window != nil {
		window = *s.Window
	}
	stable(min(window.StableSeconds, window.RequiredSeconds))
	required(window.RequiredSeconds)
	if !s.Recorded {
		s.ProviderID, s.Source = "", ""
	}
	idInfo(1, s.ProviderID, s.Source)
	conflicts := []check.Reason{check.IDConflict, check.IDMismatch, check.IDFromOtherHost}
	mismatch(oneIf(slices.Contains(conflicts, s.Check(check.ProviderID).Reason)))
}

func collectObserved(ch chan<- prometheus.Metric, s Status) {
	modeIs := metric(ch, "mode", "1 for the present hold.mode.", "mode")
	observedPhase := metric(ch, "observed_phase", "1 for the phase that enforcing would give; all 0 outside observe mode.", "phase")
	observedHolds := metric(ch, "observed_holds_total", "Holds that would have ended, across restarts.", "hold", "outcome")
	observedSeconds := metric(ch, "observed_hold_duration_seconds", "Length that the present or latest hold would have had.", "hold")
	observedEnded := metric(ch, "observed_hold_end_timestamp_seconds", "When the latest hold would have ended; 0 while it would go on.", "hold")
	observedCause := metric(ch, "observed_hold_cause_info", "1 for each fault that the present or latest hold would have waited on.", "hold", "check", "reason")

	would := s.Would()
	for _, mode := range []string{config.ModeEnforce, config.ModeObserve} {
		modeIs(oneIf(s.Mode == mode), mode)
	}
	for _, phase := range gate.Phases {
		observedPhase(oneIf(would.Phase == phase), string(phase))
	}
	for _, kind := range gate.Kinds {
		hold := would.Holds.Get(kind)
		observedSeconds(hold.Seconds, string(kind))
		observedEnded(float64(max(0, hold.Ended.Unix())), string(kind))
		for _, outcome := range []gate.Outcome{gate.Passed, gate.Deadline, gate.Failed} {
			observedHolds(float64(would.Totals[gate.TotalKey(kind, outcome)]), string(kind), string(outcome))
		}
		for _, reason := range hold.Causes {
			observedCause(1, string(kind), string(reason.Check()), string(reason))
		}
		if len(hold.Causes) == 0 {
			observedCause(0, string(kind), "", "")
		}
	}
}

// metric returns a function that sends one series. By Prometheus's convention, only a counter's name ends in _total.
func metric(ch chan<- prometheus.Metric, name, help string, labelNames ...string) func(value float64, labels ...string) {
	desc, kind := prometheus.NewDesc("nodegate_"+name, help, labelNames, nil), prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return func(value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
