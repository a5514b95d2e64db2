---
# Prometheus alert rules for operators that Trimtab runs. docs/metrics.md explains each.
#
# Operators written in Go export the same controller_runtime_*, workqueue_* and leader_election_*
# names. The `and on (...) trimtab_watch_up` clauses leave those out.
groups:
  - name: trimtab
    rules:
      - alert: TrimtabOperatorDown
        expr: |
          group by (namespace, job) (last_over_time(trimtab_watch_up[1h]))
          unless group by (namespace, job) (trimtab_watch_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.job }} answers.
          description: Look at the operator's pods. The alert ends an hour after the last answer.

      - alert: TrimtabNoLeader
        expr: |
          max by (namespace, job, name) (
            leader_election_master_status and on (namespace, job, instance) trimtab_watch_up
          ) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.job }} holds the Lease {{ $labels.name }}.
          description: Its resources are not reconciled. /readyz and the log say why a replica cannot lead.

      - alert: TrimtabWatchDown
        expr: max by (namespace, job, controller, watch_namespace) (trimtab_watch_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica of {{ $labels.job }} can watch for {{ $labels.controller }}.
          description: Changes go unnoticed. Check that the CRD is installed and that RBAC allows list and watch.

      - alert: TrimtabReconcilesFailing
        expr: |
          sum by (namespace, job, controller) (
            rate(controller_runtime_reconcile_errors_total[15m])
            and on (namespace, job, instance) trimtab_watch_up
          ) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Reconciles of {{ $labels.controller }} keep failing.
          description: Find the resources whose Failure condition is true, and ask `trimtab why` about them.

      - alert: TrimtabQueueBacklog
        expr: |
          sum by (namespace, job, controller) (
            workqueue_depth{priority="edit"} and on (namespace, job, instance) trimtab_watch_up
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Edits have been waiting for {{ $labels.controller }} for 15 minutes without a break.
          description: Raise the pod's limits or --max-concurrent-reconciles, or add replicas with --shards.

      - alert: TrimtabRunStuck
        expr: |
          max by (namespace, job, controller) (
            workqueue_longest_running_processor_seconds
            and on (namespace, job, instance) trimtab_watch_up
          ) > 3600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A run of {{ $labels.controller }} has lasted {{ $value | humanizeDuration }}.
          description: A RunSilent Event names the task that hangs. --run-timeout ends such runs.

      - alert: TrimtabReconcileLoop
        expr: sum by (namespace, job, controller) (rate(trimtab_looping_runs_total[15m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Runs of {{ $labels.controller }} keep triggering one another.
          description: A ReconcileLoop Event names the field and its other writer.

      - alert: TrimtabApiErrors
        expr: |
          sum by (namespace, job) (rate(rest_client_requests_total{code=~"401|403|429|5..|<error>"}[10m]))
          / sum by (namespace, job) (rate(rest_client_requests_total[10m])) > 0.1
          and on (namespace, job) trimtab_watch_up
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the API requests of {{ $labels.job }} fail."
          description: The dashboard shows the codes. For 403, the log names the missing right.

      - alert: TrimtabRunnerFault
        expr: |
          sum by (namespace, job) (increase(controller_runtime_reconcile_panics_total[15m])) > 0
          and on (namespace, job) trimtab_watch_up
          or sum by (namespace, job) (increase(trimtab_auxiliary_restarts_total[15m])) > 3
        labels:
          severity: warning
        annotations:
          summary: The runner of {{ $labels.job }} met a fault of its own.
          description: It works on, and its log holds the traceback.
