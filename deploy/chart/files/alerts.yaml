# Example alerts for one installation of Pawl. docs/how-to/monitoring.md explains the metrics.
groups:
  - name: pawl
    rules:
      # A trigger exports its lag once it leads and has listed everything.
      - alert: PawlHasNoTrigger
        expr: absent(pawl_trigger_lag_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No trigger is at work, so no change starts a run.
          description: Read /readyz and the log of the triggers, and run `pawl doctor`.

      - alert: PawlHasNoWorker
        expr: absent(pawl_worker_polling == 1 and pawl_temporal_up == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker gets work from Temporal, so no run goes on.
          description: Read /readyz and the log of the workers, and run `pawl doctor`.

      - alert: PawlHasSeveralTriggersAtWork
        expr: sum(pawl_trigger_leader) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} triggers are at work, and repeat each other''s signals.'
          description: Give each trigger --leader-elect, and the same --system-namespace.

      - alert: PawlWatchIsDown
        expr: max(pawl_trigger_watches_down) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The trigger misses changes in Kubernetes.
          description: Its /readyz names the watches and the cause.

      # The liveness probe restarts a trigger that hangs, and its lag then begins at zero.
      - alert: PawlTriggerLags
        expr: max(max_over_time(pawl_trigger_lag_seconds[10m])) > 120
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A change has waited {{ $value | humanizeDuration }} for its run to start.
          description: Look for "Cannot start a run" in the trigger's log, see if it restarts, and run `pawl doctor`.

      - alert: PawlIsPaused
        expr: max(pawl_paused) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Pawl has been paused for an hour.
          description: '`pawl status` says by whom and why, and `pawl resume` lets it go on.'

      - alert: PawlQueueIsSlow
        expr: histogram_quantile(0.9, sum by (queue, le) (rate(pawl_queue_wait_seconds_bucket[10m]))) > 15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work on task queue {{ $labels.queue }} waits {{ $value | humanizeDuration }} for a worker.
          description: Add workers.

      - alert: PawlObjectsAreStalled
        expr: max by (kind) (pawl_objects{state="stalled"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} objects of kind {{ $labels.kind }} stay stalled until something is changed.'
          description: '`pawl status {{ $labels.kind }}` gives the causes and the cures.'

      - alert: PawlObjectsDoNotGetReady
        expr: time() - min by (kind, state) (pawl_objects_waiting_since_timestamp_seconds) > 3600 unless on () pawl_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An object of kind {{ $labels.kind }} has been {{ $labels.state }} for {{ $value | humanizeDuration }}.
          description: '`pawl status {{ $labels.kind }}` says what it waits for.'

      - alert: PawlStepsKeepFailing
        expr: sum by (reason) (rate(pawl_step_failures_total{reason!="Paused"}[15m])) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Steps keep failing with {{ $labels.reason }}.
          description: Look that reason up in docs/how-to/troubleshooting.md, and run `pawl doctor`.

      - alert: PawlBundleHasExpiringCertificate
        expr: min by (name) (pawl_certificate_expiry_timestamp_seconds{kind="Bundle"}) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A certificate of Bundle {{ $labels.name }} has expired, or does within 30 days.
          description: Add its successor to the Bundle's sources, and take it out once nothing needs it.

      # Pawl renews these 120 days before they expire.
      - alert: PawlWebhookCertificateIsNotRenewed
        expr: min by (name, package) (pawl_certificate_expiry_timestamp_seconds{kind="Operator"}) - time() < 90 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The webhook certificate of package {{ $labels.package }} is overdue for renewal.
          description: '`pawl describe operator/{{ $labels.name }}` says what holds that up.'

      # Its Cluster stays Ready, so no other alert fires unless a run has a step there.
      - alert: PawlClusterIsUnreachable
        expr: max by (cluster, tenant) (pawl_cluster_reachable) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Cluster {{ $labels.cluster }} of Tenant {{ $labels.tenant }} does not answer through its kubeconfig.
          description: '`pawl status` gives the cause, and docs/how-to/clusters.md the cures.'

      - alert: PawlHasOrphanedRecords
        expr: max(pawl_orphaned_records) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $value }} objects vanished without a teardown, and left what was made for them.'
          description: The events with the reason Orphaned in the system namespace name them.
