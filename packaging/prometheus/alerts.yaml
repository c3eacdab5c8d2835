# Each alert has an entry in docs/runbook.md.
groups:
  - name: nodegate
    rules:
      # Three minutes is before the default deadline (5m) and a MachineHealthCheck's default (10m).
      - alert: NodegateHeldTooLong
        expr: sum without (phase) (nodegate_phase{phase=~"Holding.*"}) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: nodegate is holding a node.
          # The reason is no label, or the three minutes would start again each time that it changes.
          description: >-
            {{ or $labels.host $labels.instance }}{{ with $labels.machine }} (Machine {{ . }}){{ end }} has been held for 3 minutes
            {{- with printf "nodegate_hold_awaiting_info{job=%q, instance=%q} == 1" $labels.job $labels.instance | query }},
            for {{ . | first | label "reason" }}{{ end }}. Run `nodegate doctor` on it.
          where: &where >-
            {{ $labels.instance }}{{ with $labels.host }} is the ByoHost {{ $labels.namespace }}/{{ . }}{{ end }}
            {{- with $labels.machine }}, and the Machine {{ . }} of the cluster {{ $labels.cluster }}{{ end }}.
          runbook: docs/runbook.md#nodegateheldtoolong
      # A failed hold begins again at once, which clears its end time.
      - alert: NodegateDeadlineReached
        expr: >-
          time() - nodegate_hold_end_timestamp_seconds{outcome=~"Deadline|Failed"} < 3600
          or increase(nodegate_holds_total{outcome="Failed"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A hold ended by its deadline, with checks still failing.
          description: "The {{ $labels.hold }} hold on {{ or $labels.host $labels.instance }} ended as {{ $labels.outcome }}. `nodegate status` says what it waited on."
          where: *where
          runbook: docs/runbook.md#nodegatedeadlinereached
      - alert: NodegateProviderIDConflict
        expr: nodegate_provider_id_mismatch == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A host's providerID conflicts with its Node's.
          description: "`nodegate status` on {{ or $labels.host $labels.instance }} names both IDs and the remedy."
          where: *where
          runbook: docs/runbook.md#nodegateprovideridconflict
      - alert: NodegateEndpointFlapping
        expr: sum without (check, reason) (increase(nodegate_window_restarts_total{check="endpoint", reason!="SamplingGap"}[15m])) > 3.5
        labels: {severity: warning}
        annotations:
          summary: The apiserver endpoint keeps failing and returning.
          description: "{{ or $labels.host $labels.instance }} saw it break four times or more in 15 minutes."
          where: *where
          runbook: docs/runbook.md#nodegateendpointflapping
      - alert: NodegateEtcdEndpointsOutdated
        expr: nodegate_check_reason{reason="EtcdEndpointsOutdated"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A control plane lists etcd endpoints that are not the members.
          description: "Cluster API will probably replace {{ or $labels.host $labels.instance }}."
          where: *where
          runbook: docs/runbook.md#nodegateetcdendpointsoutdated
      - alert: NodegateCNIBroken
        expr: nodegate_check_state{check="cni", state="failing"} == 1 and on (job, instance) nodegate_phase{phase="Released"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: CNI does not work on a node that is not held.
          description: "New pods on {{ or $labels.host $labels.instance }} would get no network. Run `nodegate doctor` on it."
          where: *where
          runbook: docs/runbook.md#nodegatecnibroken
      # The hold itself ends a minute later, and takes this reason with it.
      - alert: NodegateLatchExpired
        expr: max_over_time(nodegate_check_reason{reason="LatchExpired"}[1h]) == 1
        labels: {severity: warning}
        annotations:
          summary: A latch reached its limit before CNI worked.
          description: "{{ or $labels.host $labels.instance }} may be Ready with no pod network. Run `nodegate doctor` on it."
          where: *where
          runbook: docs/runbook.md#nodegatelatchexpired
      # The reason lasts for 5 minutes after kubelet's last restart, so a few exits at a boot do not fire this.
      - alert: NodegateKubeletExiting
        expr: nodegate_check_reason{reason="KubeletExiting"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: kubelet keeps exiting.
          description: "`nodegate doctor` on {{ or $labels.host $labels.instance }} quotes its error."
          where: *where
          runbook: docs/runbook.md#nodegatekubeletexiting
      # This and the next alert cover every failing check that no alert above does. During a hold, NodegateHeldTooLong fires.
      - alert: NodegateNodeBroken
        expr: >-
          nodegate_check_state{check=~"kubelet|runtime|pods", state="failing"} == 1
          and on (job, instance) nodegate_phase{phase="Released"} == 1
          unless on (job, instance, check) nodegate_check_reason{reason="KubeletExiting"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A node cannot run new pods.
          description: &failing >-
            The check {{ $labels.check }} has failed on {{ or $labels.host $labels.instance }} for 5 minutes
            {{- with printf "nodegate_check_reason{job=%q, instance=%q, check=%q} == 1" $labels.job $labels.instance $labels.check | query }},
            with {{ . | first | label "reason" }}{{ end }}. Run `nodegate doctor` on it.
          where: *where
          runbook: docs/runbook.md#nodegatenodebroken
      # A probe ahead of a join has no credential, so a refusal says nothing about that join.
      - alert: NodegateCheckFailing
        expr: >-
          nodegate_check_state{state="failing"} == 1
          unless on (job, instance) nodegate_phase{phase=~"Holding.*"} == 1
          unless (nodegate_check_state{check=~"kubelet|runtime|pods|cni"} and on (job, instance) nodegate_phase{phase="Released"} == 1)
          unless on (job, instance, check) nodegate_check_reason{reason=~"IDConflict|IDMismatch|IDFromOtherHost|EtcdEndpointsOutdated"} == 1
          unless on (job, instance, check) (
            nodegate_check_reason{reason=~"Unauthorized|Forbidden"} == 1 and on (job, instance) nodegate_phase{phase="Idle"} == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A check keeps failing, so the node or its next join is at risk.
          description: *failing
          where: *where
          runbook: docs/runbook.md#nodegatecheckfailing
      - alert: NodegateGateNotInstalled
        expr: nodegate_check_reason{reason="GateNotInstalled"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: kubelet's unit does not run the gate.
          description: "The next join of {{ or $labels.host $labels.instance }} would not be held, and would get no providerID."
          where: *where
          runbook: docs/runbook.md#nodegategatenotinstalled
      # Every new node waits a while for its CNI, so a scheduling hold counts only when NodegateHeldTooLong would have fired.
      - alert: NodegateWouldHaveHeld
        expr: >-
          nodegate_observed_hold_cause_info == 1
          and on (job, instance, hold) (nodegate_observed_hold_duration_seconds{hold="registration"} > 0 or nodegate_observed_hold_duration_seconds > 180)
          and on (job, instance, hold) (nodegate_observed_hold_end_timestamp_seconds == 0 or time() - nodegate_observed_hold_end_timestamp_seconds < 3600)
        labels: {severity: info}
        annotations:
          summary: In observe mode, a join met a fault that would have held it.
          description: "The {{ $labels.hold }} hold on {{ or $labels.host $labels.instance }} would have waited on {{ $labels.reason }}. `nodegate status` says for how long."
          where: *where
          runbook: docs/runbook.md#nodegatewouldhaveheld
      - alert: NodegateDown
        expr: up{job="nodegate"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: nodegate cannot be scraped.
          description: >-
            {{ or $labels.host $labels.instance }} has not answered for 5 minutes. If the host is up, run `nodegate doctor` on it:
            a config that was invalid when the daemon started keeps the port closed, and fails the next join.
          where: *where
          runbook: docs/runbook.md#nodegatedown
