# Example Prometheus alerting rules. They expect the job name "swarmvitals", and the monitor's token for the series about receivers.
# A monitor of several swarms gives each series, and so each alert, the label "swarm".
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
          summary: The monitor at {{ $labels.instance }} cannot read the swarm{{ with $labels.swarm }} {{ . }}{{ end }}.

      # The swarm's metrics keep their last values while the data is stale, so these rules leave that time out.
      - alert: SwarmNewcomersCannotJoin
        expr: swarmvitals_newcomers_can_join == 0 unless on (job, instance, swarm) swarmvitals_stale == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Servers are alive, but the initial peers do not lead a new client to them.

      - alert: SwarmModelBroken
        expr: |
          (swarmvitals_model_whole == 0 and swarmvitals_model_watched == 1)
          unless on (job, instance, swarm) swarmvitals_stale == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Some block of {{ $labels.model }} has no server that works.

      - alert: SwarmModelDegraded
        expr: |
          (swarmvitals_model_verdict{verdict="degraded"} == 1 and ignoring (verdict) swarmvitals_model_watched == 1)
          unless on (job, instance, swarm) swarmvitals_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A client of {{ $labels.model }} can get wrong output, find no room, or need a capped relay.

      # For a model that is too slow, put in your own figure. The series exists only with --inference.
      # - alert: SwarmModelSlow
      #   expr: swarmvitals_model_measured_tokens_per_second < 2 unless on (job, instance, swarm) swarmvitals_stale == 1
      #   for: 15m

      - alert: SwarmModelSingleServer
        expr: |
          (swarmvitals_model_min_online_servers == 1 and swarmvitals_model_watched == 1)
          unless on (job, instance, swarm) swarmvitals_stale == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some block of {{ $labels.model }} has only one server that works.

      - alert: SwarmBootstrapDown
        expr: swarmvitals_bootstrap_online == 0 unless on (job, instance, swarm) swarmvitals_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Bootstrap peer {{ $labels.peer_id }} does not answer.

      # To watch a server of your own, put in its peer ID. Its series ends when it stops announcing.
      # - alert: SwarmServerDown
      #   expr: |
      #     swarmvitals_stale == 0
      #     unless on (job, instance, swarm) swarmvitals_peer_online{peer_id="PEER_ID"} == 1
      #   for: 5m

      - alert: SwarmBackendNotOnline
        expr: swarmvitals_backend_online == 0 unless swarmvitals_backend_asleep == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Backend {{ or $labels.name $labels.backend }} is offline, stalled or still loading.

      - alert: SwarmBackendTrialFailing
        expr: swarmvitals_backend_trial_passed == 0 and swarmvitals_backend_online == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Backend {{ or $labels.name $labels.backend }} is online, but fails its trial request.

      - alert: SwarmEndpointDown
        expr: swarmvitals_endpoint_instances == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: No container reports for the endpoint {{ $labels.name }}.

      # This covers a failing database, store, lease or receiver, a refused config file, and changes that wait for a restart.
      - alert: SwarmMonitorServiceFailing
        expr: swarmvitals_monitor_findings > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The monitor at {{ $labels.instance }} reports {{ $labels.code }}.
