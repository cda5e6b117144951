# Run with: promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: only watched models raise alerts, and only after the delay
    interval: 1m
    input_series:
      - {series: 'swarmvitals_stale{job="swarmvitals", instance="m"}', values: 0x30}
      - {series: 'swarmvitals_ready{job="swarmvitals", instance="m"}', values: 1x30}
      - {series: 'swarmvitals_model_watched{job="swarmvitals", instance="m", model="ours"}', values: 1x30}
      - {series: 'swarmvitals_model_whole{job="swarmvitals", instance="m", model="ours"}', values: 1 0 1 0 0 0 1x24}
      - {series: 'swarmvitals_model_min_online_servers{job="swarmvitals", instance="m", model="ours"}', values: 2 0 2 0 0 0 1x24}
      - {series: 'swarmvitals_model_watched{job="swarmvitals", instance="m", model="theirs"}', values: 0x30}
      - {series: 'swarmvitals_model_whole{job="swarmvitals", instance="m", model="theirs"}', values: 0x30}
      - {series: 'swarmvitals_bootstrap_online{job="swarmvitals", instance="m", peer_id="QmUp"}', values: 1x30}
      - {series: 'swarmvitals_bootstrap_online{job="swarmvitals", instance="m", peer_id="QmDown"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: SwarmModelBroken}
      - eval_time: 5m
        alertname: SwarmModelBroken
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, model: ours, severity: critical}
            exp_annotations: {summary: Some block of ours has no server that works.}
      - {eval_time: 6m, alertname: SwarmModelBroken}
      - eval_time: 25m
        alertname: SwarmModelSingleServer
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, model: ours, severity: warning}
            exp_annotations: {summary: Some block of ours has only one server that works.}
      - eval_time: 25m
        alertname: SwarmBootstrapDown
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, peer_id: QmDown, severity: warning}
            exp_annotations: {summary: Bootstrap peer QmDown does not answer.}
      - {eval_time: 25m, alertname: SwarmCrawlStale}

  - name: a stale crawl raises only the stale alert
    interval: 1m
    input_series:
      - {series: 'swarmvitals_stale{job="swarmvitals", instance="m"}', values: 1x30}
      - {series: 'swarmvitals_ready{job="swarmvitals", instance="m"}', values: 1 1 1 0x27}
      - {series: 'swarmvitals_model_watched{job="swarmvitals", instance="m", model="ours"}', values: 1x30}
      - {series: 'swarmvitals_model_whole{job="swarmvitals", instance="m", model="ours"}', values: 0x30}
      - {series: 'swarmvitals_model_min_online_servers{job="swarmvitals", instance="m", model="ours"}', values: 1x30}
      - {series: 'swarmvitals_bootstrap_online{job="swarmvitals", instance="m", peer_id="QmDown"}', values: 0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: SwarmCrawlStale
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, severity: critical}
            exp_annotations: {summary: The monitor at m cannot read the swarm.}
      - {eval_time: 20m, alertname: SwarmModelBroken}
      - {eval_time: 20m, alertname: SwarmModelSingleServer}
      - {eval_time: 20m, alertname: SwarmBootstrapDown}

  - name: the monitor and the fleet
    interval: 1m
    input_series:
      - {series: 'up{job="swarmvitals", instance="gone"}', values: 0x15}
      - {series: 'up{job="other", instance="x"}', values: 0x15}
      - {series: 'swarmvitals_backend_online{instance="m", backend="0a1b2c3d"}', values: 0x15}
      - {series: 'swarmvitals_monitor_findings{instance="m", code="history_failing", severity="warning"}', values: 1x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: SwarmMonitorDown
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: gone, severity: critical}
            exp_annotations: {summary: The monitor at gone does not answer.}
      - eval_time: 15m
        alertname: SwarmBackendNotOnline
        exp_alerts:
          - exp_labels: {instance: m, backend: 0a1b2c3d, severity: warning}
            exp_annotations: {summary: 'Backend 0a1b2c3d is offline, stalled or still loading.'}
      - eval_time: 15m
        alertname: SwarmMonitorServiceFailing
        exp_alerts:
          - exp_labels: {instance: m, code: history_failing, severity: warning}
            exp_annotations: {summary: The monitor at m reports history_failing.}

  - name: one swarm's stale data does not hide another's faults
    interval: 1m
    input_series:
      - {series: 'swarmvitals_stale{job="swarmvitals", instance="m", swarm="east"}', values: 1x15}
      - {series: 'swarmvitals_stale{job="swarmvitals", instance="m", swarm="west"}', values: 0x15}
      - {series: 'swarmvitals_model_watched{job="swarmvitals", instance="m", swarm="east", model="a"}', values: 1x15}
      - {series: 'swarmvitals_model_whole{job="swarmvitals", instance="m", swarm="east", model="a"}', values: 0x15}
      - {series: 'swarmvitals_model_watched{job="swarmvitals", instance="m", swarm="west", model="a"}', values: 1x15}
      - {series: 'swarmvitals_model_whole{job="swarmvitals", instance="m", swarm="west", model="a"}', values: 0x15}
      - {series: 'swarmvitals_model_watched{job="swarmvitals", instance="m", swarm="west", model="b"}', values: 1x15}
      - {series: 'swarmvitals_model_verdict{job="swarmvitals", instance="m", swarm="west", model="b", verdict="degraded"}', values: 1x15}
      - {series: 'swarmvitals_model_verdict{job="swarmvitals", instance="m", swarm="west", model="a", verdict="degraded"}', values: 0x15}
      - {series: 'swarmvitals_newcomers_can_join{job="swarmvitals", instance="m", swarm="east"}', values: 0x15}
      - {series: 'swarmvitals_newcomers_can_join{job="swarmvitals", instance="m", swarm="west"}', values: 0x15}
      - {series: 'swarmvitals_backend_online{job="swarmvitals", instance="m", swarm="west", backend="0a"}', values: 1x15}
      - {series: 'swarmvitals_backend_trial_passed{job="swarmvitals", instance="m", swarm="west", backend="0a"}', values: 0x15}
      - {series: 'swarmvitals_endpoint_instances{job="swarmvitals", instance="m", swarm="west", name="chat"}', values: 0x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: SwarmCrawlStale
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, swarm: east, severity: critical}
            exp_annotations: {summary: 'The monitor at m cannot read the swarm east.'}
      - eval_time: 15m
        alertname: SwarmModelBroken
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, swarm: west, model: a, severity: critical}
            exp_annotations: {summary: 'Some block of a has no server that works.'}
      - eval_time: 15m
        alertname: SwarmModelDegraded
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, swarm: west, model: b, verdict: degraded, severity: warning}
            exp_annotations: {summary: 'A client of b can get wrong output, find no room, or need a capped relay.'}
      - eval_time: 15m
        alertname: SwarmNewcomersCannotJoin
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, swarm: west, severity: critical}
            exp_annotations: {summary: 'Servers are alive, but the initial peers do not lead a new client to them.'}
      - eval_time: 15m
        alertname: SwarmBackendTrialFailing
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, swarm: west, backend: 0a, severity: warning}
            exp_annotations: {summary: 'Backend 0a is online, but fails its trial request.'}
      - eval_time: 15m
        alertname: SwarmEndpointDown
        exp_alerts:
          - exp_labels: {job: swarmvitals, instance: m, swarm: west, name: chat, severity: warning}
            exp_annotations: {summary: 'No container reports for the endpoint chat.'}
