groups:
  - name: tidegate
    rules:
      - alert: TidegateControllerDown
        expr: absent(tidegate_clusters)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller is at work, so no commit is rolled out and status is stale.
          description: "Run: kubectl -n tidegate-system logs deployment/tidegate-controller"
      - alert: TidegateRolloutHalted
        expr: tidegate_rollout_halted == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The rollout of {{ $labels.namespace }}/{{ $labels.name }} has halted.
          description: "Run: tidegate -n {{ $labels.namespace }} history {{ $labels.name }}"
      - alert: TidegateRemovalHeld
        expr: tidegate_bundle_held_removals > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The removal limit holds {{ $value }} removals of {{ $labels.namespace }}/{{ $labels.name }}.
          description: "Mend the mistake, or run: tidegate -n {{ $labels.namespace }} approve {{ $labels.name }}"
      - alert: TidegateGitRepoFailing
        expr: tidegate_gitrepo_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The GitRepo {{ $labels.namespace }}/{{ $labels.name }} cannot be read.
          description: "Run: tidegate -n {{ $labels.namespace }} status {{ $labels.name }}"
      - alert: TidegateHelmOpFailing
        expr: tidegate_helmop_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The chart of the HelmOp {{ $labels.namespace }}/{{ $labels.name }} cannot be read.
          description: "Run: tidegate -n {{ $labels.namespace }} status {{ $labels.name }}"
      - alert: TidegateBundleFailing
        expr: max by (namespace, name) (fleet_bundle_err_applied + fleet_bundle_not_ready) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} is ErrApplied or NotReady on {{ $value }} clusters."
          description: "Run: tidegate -n {{ $labels.namespace }} status {{ $labels.name }}"
      - alert: TidegateClusterOffline
        expr: tidegate_cluster_offline == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The agent of {{ $labels.namespace }}/{{ $labels.name }} does not check in.
          description: "On the member, run: kubectl -n tidegate-system logs deployment/tidegate-agent"
      - alert: TidegateDrift
        expr: tidegate_bundle_drifted_clusters > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} has drifted on {{ $value }} clusters."
          description: "Run: tidegate -n {{ $labels.namespace }} diff {{ $labels.name }}"
      - alert: TidegateNotifierFailing
        expr: tidegate_notifier_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The Notifier {{ $labels.namespace }}/{{ $labels.name }} cannot deliver.
          description: "Run: tidegate -n {{ $labels.namespace }} notify test {{ $labels.name }}"
