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
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="NodegateCNIBroken", instance="broken"}', value: 1}]}
  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="nodegate", instance="gone"}', values: 0+0x9}
      - {series: 'up{job="nodegate", instance="restarted"}', values: 1 0 1+0x7}
      - {series: 'up{job="other", instance="other"}', values: 0+0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="NodegateDown", instance="gone"}', value: 1}]}
