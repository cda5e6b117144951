# Example Prometheus alerting rules. They expect the job name "swarmvitals".
# Model, peer and endpoint names are written by strangers: escape them in any template that reaches a chat.
groups:
  - name: swarmvitals
    rules:
      - alert: SwarmMonitorDown
        expr: up{job="swarmvitals"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor at {{ $labels.instance }} does not answer.

      - alert: SwarmCrawlStale
        expr: swarmvitals_stale == 1 or swarmvitals_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor at {{ $labels.instance }} cannot read the swarm.

      # The swarm's metrics keep their last values while the data is stale, so these rules leave that time out.
      - alert: SwarmModelBroken
        expr: |
          (swarmvitals_model_whole == 0 and swarmvitals_model_watched == 1)
          unless on (job, instance) swarmvitals_stale == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Some block of {{ $labels.model }} has no online server.

      - alert: SwarmModelSingleServer
        expr: |
          (swarmvitals_model_min_online_servers == 1 and swarmvitals_model_watched == 1)
          unless on (job, instance) swarmvitals_stale == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some block of {{ $labels.model }} has only one online server.

      - alert: SwarmBootstrapDown
        expr: swarmvitals_bootstrap_online == 0 unless on (job, instance) swarmvitals_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Bootstrap peer {{ $labels.peer_id }} does not answer.

      # To watch a server of your own, put in its peer ID. Its series ends when it stops announcing.
      # - alert: SwarmServerDown
      #   expr: |
      #     swarmvitals_stale == 0
      #     unless on (job, instance) swarmvitals_peer_online{peer_id="PEER_ID"} == 1
      #   for: 5m

      - alert: SwarmBackendNotOnline
        expr: swarmvitals_backend_online == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Backend {{ or $labels.name $labels.backend }} is offline or still loading.

      - alert: SwarmMonitorServiceFailing
        expr: swarmvitals_monitor_findings > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The monitor at {{ $labels.instance }} reports {{ $labels.code }}.
