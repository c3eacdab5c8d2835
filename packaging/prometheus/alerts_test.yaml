# Run with `promtool test rules`. Each alert has a host that fires it and one that must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: held too long, across both holds, and then cleared
    interval: 1m
    input_series:
      - {series: 'nodegate_phase{instance="slow", phase="HoldingRegistration"}', values: 1 1 0 0 0 0}
      - {series: 'nodegate_phase{instance="slow", phase="HoldingScheduling"}', values: 0 0 1 1 1 0}
      - {series: 'nodegate_phase{instance="quick", phase="HoldingRegistration"}', values: 1 1 0 0 0 0}
      - {series: 'nodegate_phase{instance="quick", phase="Released"}', values: 0 0 1 1 1 1}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 5m, exp_samples: []}
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="NodegateHeldTooLong", instance="slow"}', value: 1}]
  - name: a hold names its host, its Machine and its present reason
    interval: 1m
    input_series:
      - {series: 'nodegate_phase{job="nodegate", instance="a:1", host="w1", namespace="site", cluster="edge", machine="m1", phase="HoldingRegistration"}', values: 1+0x4}
      - {series: 'nodegate_hold_awaiting_info{job="nodegate", instance="a:1", reason="Settling"}', values: 1 1 stale}
      - {series: 'nodegate_hold_awaiting_info{job="nodegate", instance="a:1", reason="Timeout"}', values: _ _ 1 1 1}
      - {series: 'nodegate_phase{job="nodegate", instance="listed\"by hand", phase="HoldingRegistration"}', values: 1+0x4}
    alert_rule_test:
      - eval_time: 4m
        alertname: NodegateHeldTooLong
        exp_alerts:
          - exp_labels: {severity: warning, job: nodegate, instance: "a:1", host: w1, namespace: site, cluster: edge, machine: m1}
            exp_annotations:
              summary: nodegate is holding a node.
              description: w1 (Machine m1) has been held for 3 minutes, for Timeout. Run `nodegate doctor` on it.
              where: a:1 is the ByoHost site/w1, and the Machine m1 of the cluster edge.
              runbook: docs/runbook.md#nodegateheldtoolong
          - exp_labels: {severity: warning, job: nodegate, instance: listed"by hand}
            exp_annotations:
              summary: nodegate is holding a node.
              description: listed"by hand has been held for 3 minutes. Run `nodegate doctor` on it.
              where: listed"by hand.
              runbook: docs/runbook.md#nodegateheldtoolong
  - name: deadline, for an hour
    interval: 1m
    input_series:
      - {series: 'nodegate_hold_end_timestamp_seconds{instance="late", hold="registration", outcome="Deadline"}', values: 0+0x99 6000+0x80}
      - {series: 'nodegate_hold_end_timestamp_seconds{instance="fine", hold="registration", outcome="Deadline"}', values: 0+0x180}
      - {series: 'nodegate_hold_end_timestamp_seconds{instance="fine", hold="registration", outcome="Passed"}', values: 0+0x99 6000+0x80}
    promql_expr_test:
      - {expr: *firing, eval_time: 101m, exp_samples: [{labels: '{alertname="NodegateDeadlineReached", instance="late"}', value: 1}]}
      - {expr: *firing, eval_time: 170m, exp_samples: []}
  - name: a failed hold that began again
    interval: 1m
    input_series:
      - {series: 'nodegate_holds_total{instance="retried", hold="registration", outcome="Failed"}', values: 0 0 1 1}
      - {series: 'nodegate_holds_total{instance="fine", hold="registration", outcome="Passed"}', values: 0 0 1 1}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="NodegateDeadlineReached", instance="retried"}', value: 1}]}
  - name: conflict
    interval: 1m
    input_series:
      - {series: 'nodegate_provider_id_mismatch{instance="reused"}', values: 1+0x5}
      - {series: 'nodegate_provider_id_mismatch{instance="fine"}', values: 0+0x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="NodegateProviderIDConflict", instance="reused"}', value: 1}]}
  - name: flapping, whatever the mix of causes, but not one failover
    interval: 1m
    input_series:
      - {series: 'nodegate_window_restarts_total{instance="flaps", check="endpoint", reason="Timeout"}', values: 0+0x10 1 2 2 2 2}
      - {series: 'nodegate_window_restarts_total{instance="flaps", check="endpoint", reason="ConnectionReset"}', values: 0+0x10 0 0 1 2 2}
      - {series: 'nodegate_window_restarts_total{instance="once", check="endpoint", reason="Timeout"}', values: 0+0x10 1+0x4}
      - {series: 'nodegate_window_restarts_total{instance="once", check="endpoint", reason="PathChanged"}', values: 0+0x10 1+0x4}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="NodegateEndpointFlapping", instance="flaps"}', value: 1}]}
  - name: outdated etcd endpoints
    interval: 1m
    input_series:
      - {series: 'nodegate_check_reason{instance="old", reason="EtcdEndpointsOutdated"}', values: 1+0x9}
      - {series: 'nodegate_check_reason{instance="new", reason="EtcdEndpointsOutdated"}', values: 1 1 0+0x7}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="NodegateEtcdEndpointsOutdated", instance="old"}', value: 1}]}
  - name: CNI broken, unless the node is held for it
    interval: 1m
    input_series:
      - {series: 'nodegate_check_state{instance="broken", check="cni", state="failing"}', values: 1+0x9}
      - {series: 'nodegate_phase{instance="broken", phase="Released"}', values: 1+0x9}
      - {series: 'nodegate_check_state{instance="held", check="cni", state="failing"}', values: 1+0x9}
      - {series: 'nodegate_phase{instance="held", phase="Released"}', values: 0+0x9}
      - {series: 'nodegate_phase{instance="held", phase="HoldingScheduling"}', values: 1+0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="NodegateCNIBroken", instance="broken"}', value: 1}
          - {labels: '{alertname="NodegateHeldTooLong", instance="held"}', value: 1}
  - name: any other check that keeps failing, and a missing drop-in, each with one alert
    interval: 1m
    input_series:
      - {series: 'nodegate_check_state{instance="down", check="runtime", state="failing"}', values: 1+0x9}
      - {series: 'nodegate_phase{instance="down", phase="Released"}', values: 1+0x9}
      - {series: 'nodegate_check_state{instance="restarted", check="runtime", state="failing"}', values: 1 1 0+0x7}
      - {series: 'nodegate_phase{instance="restarted", phase="Released"}', values: 1+0x9}
      - {series: 'nodegate_check_state{instance="typo", check="config", state="failing"}', values: 1+0x9}
      - {series: 'nodegate_phase{instance="typo", phase="Idle"}', values: 1+0x9}
      - {series: 'nodegate_check_state{instance="anonymous", check="endpoint", state="failing"}', values: 1+0x9}
      - {series: 'nodegate_check_reason{instance="anonymous", check="endpoint", reason="Unauthorized"}', values: 1+0x9}
      - {series: 'nodegate_phase{instance="anonymous", phase="Idle"}', values: 1+0x9}
      - {series: 'nodegate_check_reason{instance="ungated", check="kubelet", reason="GateNotInstalled"}', values: 1+0x9}
      - {series: 'nodegate_check_reason{instance="upgraded", check="kubelet", reason="GateNotInstalled"}', values: 1 0+0x8}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="NodegateNodeBroken", instance="down"}', value: 1}
          - {labels: '{alertname="NodegateCheckFailing", instance="typo"}', value: 1}
          - {labels: '{alertname="NodegateGateNotInstalled", instance="ungated"}', value: 1}
  - name: a latch at its limit, for an hour, but not one that a CNI has renamed
    interval: 1m
    input_series:
      - {series: 'nodegate_check_reason{instance="limit", reason="LatchExpired"}', values: 0 0 1 0+0x80}
      - {series: 'nodegate_check_reason{instance="renamed", reason="LatchExpired"}', values: 0+0x83}
      - {series: 'nodegate_check_reason{instance="renamed", reason="LatchAbsent"}', values: 1+0x83}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="NodegateLatchExpired", instance="limit"}', value: 1}]}
      - {expr: *firing, eval_time: 70m, exp_samples: []}
  - name: a kubelet that keeps exiting, but not one that has recovered
    interval: 1m
    input_series:
      - {series: 'nodegate_check_reason{instance="swap", reason="KubeletExiting"}', values: 1+0x14}
      - {series: 'nodegate_check_reason{instance="booted", reason="KubeletExiting"}', values: 1+0x6 0+0x7}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="NodegateKubeletExiting", instance="swap"}', value: 1}]}
  - name: observed faults, for an hour after the hold would have ended, but not a calm join
    interval: 1m
    input_series:
      - {series: 'nodegate_observed_hold_cause_info{instance="flapped", hold="registration", reason="Timeout"}', values: 1+0x80}
      - {series: 'nodegate_observed_hold_duration_seconds{instance="flapped", hold="registration"}', values: 40+0x80}
      - {series: 'nodegate_observed_hold_end_timestamp_seconds{instance="flapped", hold="registration"}', values: 60+0x80}
      - {series: 'nodegate_observed_hold_cause_info{instance="no-cni", hold="scheduling", reason="CNIConfigMissing"}', values: 1+0x80}
      - {series: 'nodegate_observed_hold_duration_seconds{instance="no-cni", hold="scheduling"}', values: 0+60x80}
      - {series: 'nodegate_observed_hold_end_timestamp_seconds{instance="no-cni", hold="scheduling"}', values: 0+0x80}
      - {series: 'nodegate_observed_hold_cause_info{instance="calm", hold="registration"}', values: 0+0x80}
      - {series: 'nodegate_observed_hold_duration_seconds{instance="calm", hold="registration"}', values: 15+0x80}
      - {series: 'nodegate_observed_hold_end_timestamp_seconds{instance="calm", hold="registration"}', values: 15+0x80}
      - {series: 'nodegate_observed_hold_cause_info{instance="calm", hold="scheduling", reason="CNIConfigMissing"}', values: 1+0x80}
      - {series: 'nodegate_observed_hold_duration_seconds{instance="calm", hold="scheduling"}', values: 30+0x80}
      - {series: 'nodegate_observed_hold_end_timestamp_seconds{instance="calm", hold="scheduling"}', values: 45+0x80}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="NodegateWouldHaveHeld", instance="flapped"}', value: 1}]}
      - {expr: *firing, eval_time: 70m, exp_samples: [{labels: '{alertname="NodegateWouldHaveHeld", instance="no-cni"}', value: 1}]}
  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="nodegate", instance="gone"}', values: 0+0x9}
      - {series: 'up{job="nodegate", instance="restarted"}', values: 1 0 1+0x7}
      - {series: 'up{job="other", instance="other"}', values: 0+0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="NodegateDown", instance="gone"}', value: 1}]}
