# Unit tests for promtool. Samples are a minute apart, and each list of alerts is complete: what it omits must not fire.
rule_files: [../../charts/zoocrat/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: an election that should have a working leader has none
    interval: 1m
    input_series:
      - series: 'zoocrat_election_problem{namespace="shop", election="web", reason="NoWorkingLeader"}'
        values: 1x10
      - series: 'zoocrat_election_problem{namespace="shop", election="hourly", reason="NoMemberForNextTurn"}'
        values: 1x10
      - series: 'zoocrat_election_problem{namespace="shop", election="brief", reason="NoWorkingLeader"}'
        values: 1 stale
      # The operator fails over in the middle.
      - series: 'zoocrat_election_problem{namespace="shop", election="db", reason="NoWorkingLeader", pod="a"}'
        values: 1 1 stale
      - series: 'zoocrat_election_problem{namespace="shop", election="db", reason="NoWorkingLeader", pod="b"}'
        values: _ _ 1x8
      - series: 'zoocrat_election_leader_present{namespace="shop", election="scaled-to-zero"}'
        values: 0x10
    alert_rule_test:
      - alertname: ZoocratNoLeader
        eval_time: 1m
        exp_alerts: []
      - alertname: ZoocratNoLeader
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, election: web}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-service-reaches-nobody
              summary: "shop/web has no working leader."
              description: kubectl zoocrat doctor gives the cause and the remedy.
          - exp_labels: {severity: critical, namespace: shop, election: hourly}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-service-reaches-nobody
              summary: "shop/hourly has no working leader."
              description: kubectl zoocrat doctor gives the cause and the remedy.
          - exp_labels: {severity: critical, namespace: shop, election: db}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-service-reaches-nobody
              summary: "shop/db has no working leader."
              description: kubectl zoocrat doctor gives the cause and the remedy.

  - name: no problem of an election hides another
    interval: 1m
    input_series:
      - series: 'zoocrat_election_problem{namespace="shop", election="web", reason="MixedRecipes"}'
        values: 1x20
      - series: 'zoocrat_election_problem{namespace="shop", election="web", reason="InvalidPause"}'
        values: 1x20
      - series: 'zoocrat_election_problem{namespace="shop", election="web", reason="StateChangedFailed"}'
        values: 1x20
      - series: 'zoocrat_election_problem{namespace="shop", election="web", reason="ShortSession"}'
        values: 1x20
      - series: 'zoocrat_election_condition{namespace="shop", election="web", type="Stalled", reason="MixedRecipes"}'
        values: 1x20
    alert_rule_test:
      - alertname: ZoocratElectionStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: web, reason: MixedRecipes}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#problems
              summary: "shop/web is stalled: MixedRecipes."
              description: kubectl zoocrat doctor gives the cause and the remedy.
          - exp_labels: {severity: warning, namespace: shop, election: web, reason: InvalidPause}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#problems
              summary: "shop/web is stalled: InvalidPause."
              description: kubectl zoocrat doctor gives the cause and the remedy.
      - alertname: ZoocratListenerFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: web, reason: StateChangedFailed}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#problems
              summary: "A pod of shop/web has not accepted its role: StateChangedFailed."
              description: kubectl zoocrat doctor gives the cause and the remedy.
      - alertname: ZoocratElectionDegraded
        eval_time: 14m
        exp_alerts: []
      - alertname: ZoocratElectionDegraded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: web, reason: ShortSession}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#problems
              summary: "shop/web has the problem ShortSession."
              description: kubectl zoocrat doctor gives the cause and the remedy.

  - name: faults end many terms
    interval: 1m
    input_series:
      # Neither reason is enough alone.
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="web", reason="ProbeFailed"}'
        values: 1x15 2 3 4x30
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="web", reason="PodNotReady"}'
        values: 1x15 2 3 4x30
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="rare", reason="ProbeFailed"}'
        values: 1x15 2 3 4x30
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="jobs", reason="TurnFinished"}'
        values: 1+5x45
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="jobs", reason="TurnFailed"}'
        values: 1+5x45
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="jobs", reason="TimeUp"}'
        values: 1+5x45
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="jobs", reason="Retired"}'
        values: 1+5x45
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="rollout", reason="PodDeleted"}'
        values: 1+1x45
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="rollout", reason="SteppedDown"}'
        values: 1+1x45
      - series: 'zoocrat_terms_ended_total{namespace="shop", election="rollout", reason="Deselected"}'
        values: 1+1x45
    alert_rule_test:
      - alertname: ZoocratLeaderFlapping
        eval_time: 15m
        exp_alerts: []
      - alertname: ZoocratLeaderFlapping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: web}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#the-leader-changed-and-nobody-asked
              summary: "shop/web keeps losing its leader."
              description: Its status.history says why each term ended.
      - alertname: ZoocratLeaderFlapping
        eval_time: 40m
        exp_alerts: []

  - name: one session stays away, and another blinks
    interval: 1m
    input_series:
      - series: 'zoocrat_zookeeper_session_state{namespace="zoocrat", job="operator", ensemble="default", state="Connected"}'
        values: 1 0 0 0 1
      - series: 'zoocrat_zookeeper_session_state{namespace="zoocrat", job="operator", ensemble="default", state="Suspended"}'
        values: 0 1 0 0 0
      - series: 'zoocrat_zookeeper_session_state{namespace="zoocrat", job="operator", ensemble="default", state="Lost"}'
        values: 0 0 1 1 0
      - series: 'zoocrat_zookeeper_session_state{namespace="zoocrat", job="operator", ensemble="billing", state="Connected"}'
        values: 1 0 1 1 1
      # The session of another installation must not hide the lost session.
      - series: 'zoocrat_zookeeper_session_state{namespace="team-a", job="operator", ensemble="default", state="Connected"}'
        values: 1x4
    alert_rule_test:
      - alertname: ZoocratDisconnected
        eval_time: 1m
        exp_alerts: []
      - alertname: ZoocratDisconnected
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: zoocrat, job: operator, ensemble: default}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: "The operator is not connected to the ensemble default."
              description: Nobody is promoted in its elections. The operator's log says why.
      - alertname: ZoocratDisconnected
        eval_time: 4m
        exp_alerts: []

  - name: an election stalls until it is repaired
    interval: 1m
    input_series:
      - series: 'zoocrat_election_condition{namespace="shop", election="web", type="Stalled", reason="AccessDenied"}'
        values: 1x6 stale
      - series: 'zoocrat_election_condition{namespace="shop", election="db", type="Stalled", reason="NotStalled"}'
        values: 0x10
      - series: 'zoocrat_election_condition{namespace="shop", election="db", type="Ready", reason="Running"}'
        values: 1x10
    alert_rule_test:
      - alertname: ZoocratElectionStalled
        eval_time: 4m
        exp_alerts: []
      - alertname: ZoocratElectionStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: web, reason: AccessDenied}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#problems
              summary: "shop/web is stalled: AccessDenied."
              description: kubectl zoocrat doctor gives the cause and the remedy.
      - alertname: ZoocratElectionStalled
        eval_time: 8m
        exp_alerts: []

  - name: one installation fails over, one only stands by, and one vanishes
    interval: 1m
    input_series:
      - series: 'zoocrat_lease_held{namespace="failover", job="operator", pod="a"}'
        values: 1 1 stale
      - series: 'zoocrat_lease_held{namespace="failover", job="operator", pod="b"}'
        values: 0 0 0 1x10
      - series: 'zoocrat_lease_held{namespace="standby", job="operator", pod="a"}'
        values: 1 1 0x10
      - series: 'zoocrat_lease_held{namespace="gone", job="operator", pod="a"}'
        values: 1 1 stale
    alert_rule_test:
      - alertname: ZoocratNoActiveReplica
        eval_time: 3m
        exp_alerts: []
      - alertname: ZoocratNoActiveReplica
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: standby, job: operator}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: "No replica of the operator is known to hold the Lease."
              description: Labels and Services stay with the last leaders, and the other alerts are blind.
          - exp_labels: {severity: critical, namespace: gone, job: operator}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: "No replica of the operator is known to hold the Lease."
              description: Labels and Services stay with the last leaders, and the other alerts are blind.

  - name: the operator was never scraped
    interval: 1m
    input_series:
      - series: 'up{job="other"}'
        values: 1x5
    alert_rule_test:
      - alertname: ZoocratNoActiveReplica
        eval_time: 1m
        exp_alerts: []
      - alertname: ZoocratNoActiveReplica
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: "No replica of the operator is known to hold the Lease."
              description: Labels and Services stay with the last leaders, and the other alerts are blind.

  - name: two namespaces share a path by accident
    interval: 1m
    input_series:
      - series: 'zoocrat_election_path_collision{namespace="shop", election="web", other="staging/web"}'
        values: 1x5
      - series: 'zoocrat_election_problem{namespace="shop", election="web", reason="SharedPath"}'
        values: 1x5
      - series: 'zoocrat_election_problem{namespace="new", election="db", reason="SharedPath"}'
        values: _ 1 stale
      # One election is deleted just before the other is created.
      - series: 'zoocrat_election_path_collision{namespace="new", election="db", other="old/db"}'
        values: _ 1 stale
    alert_rule_test:
      - alertname: ZoocratSharedPath
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: web, other: staging/web}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-service-reaches-nobody
              summary: "shop/web does not run, because staging/web has its path."
              description: >-
                Create the election again with {namespace} in its path. If sharing
                is meant, set sharedPath to true on each.

  - name: some connections cannot follow the leader
    interval: 1m
    input_series:
      - series: 'zoocrat_election_problem{namespace="shop", election="web", reason="NoAgent"}'
        values: 1x10
      # A node has joined, and its agent is starting.
      - series: 'zoocrat_election_problem{namespace="shop", election="db", reason="NoAgent"}'
        values: _x4 1 1 stale
    alert_rule_test:
      - alertname: ZoocratStaleConnections
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: web, reason: NoAgent}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#some-clients-stay-with-an-old-leader-or-hang
              summary: "Clients of shop/web may stay with an old leader: NoAgent."
              description: Its status.problems names the nodes with no agent, or the pod that cannot be evicted.

  - name: somebody leads, and clients may not get there
    interval: 1m
    input_series:
      # A change of the reason is no new alert.
      - series: 'zoocrat_election_condition{namespace="shop", election="refused", type="LeaderElected", reason="ServiceConflict"}'
        values: 0 stale
      - series: 'zoocrat_election_condition{namespace="shop", election="refused", type="LeaderElected", reason="WriteFailed"}'
        values: _ 0x4
      - series: 'zoocrat_election_problem{namespace="shop", election="hung", reason="NobodyPassesProbe"}'
        values: 1x5
      - series: 'zoocrat_election_leader_present{namespace="shop", election="java"}'
        values: 1x5
      - series: 'zoocrat_election_condition{namespace="shop", election="java", type="LeaderElected", reason="ForeignLeader"}'
        values: 1x5
      - series: 'zoocrat_election_leader_present{namespace="shop", election="hourly"}'
        values: 0x5
      - series: 'zoocrat_election_condition{namespace="shop", election="hourly", type="LeaderElected", reason="BetweenTurns"}'
        values: 0x5
    alert_rule_test:
      - alertname: ZoocratLeaderUnreachable
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, election: refused}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-service-reaches-the-wrong-pod-or-a-sick-one
              summary: shop/refused has a leader that clients may not reach.
              description: &unreachable >-
                A Service does not follow the leader, or the leader is unwell and not replaced. kubectl zoocrat doctor says which.
          - exp_labels: {severity: critical, namespace: shop, election: hung}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-service-reaches-the-wrong-pod-or-a-sick-one
              summary: shop/hung has a leader that clients may not reach.
              description: *unreachable

  - name: one namespace cannot be watched, another lacks EndpointSlices, and a second installation stands back
    interval: 1m
    input_series:
      - series: 'zoocrat_watch_up{namespace="zoocrat", job="operator", scope="shop", kind="pods"}'
        values: 1 0x9
      - series: 'zoocrat_watch_up{namespace="zoocrat", job="operator", scope="shop", kind="services"}'
        values: 1x10
      - series: 'zoocrat_watch_up{namespace="zoocrat", job="operator", scope="billing", kind="endpointslices"}'
        values: 0x10
      - series: 'zoocrat_election_standing_back{namespace="billing", election="web", other="zoocrat/zoocrat"}'
        values: 1x10
    alert_rule_test:
      - alertname: ZoocratWatchDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: zoocrat, job: operator, scope: billing}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: The operator cannot watch the namespace billing.
              description: >-
                No leader is replaced there, and statuses are stale. The active replica's /readyz and its log say why.
          - exp_labels: {severity: critical, namespace: zoocrat, job: operator, scope: shop}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: The operator cannot watch the namespace shop.
              description: >-
                No leader is replaced there, and statuses are stale. The active replica's /readyz and its log say why.
      - alertname: ZoocratSecondRelease
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: billing, other: zoocrat/zoocrat}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#two-installations-watch-one-namespace
              summary: Two installations watch the namespace billing, and zoocrat/zoocrat runs its elections.
              description: Remove one, or give them different watchNamespaces.

  - name: a pause is forgotten after an hour if it has no end, and after a day if it has
    interval: 1m
    input_series:
      - series: 'zoocrat_election_condition{namespace="shop", election="open", type="Paused", reason="Paused"}'
        values: 1x1500
      - series: 'zoocrat_election_condition{namespace="shop", election="far", type="Paused", reason="PausedUntil"}'
        values: 1x1500
      - series: 'zoocrat_election_condition{namespace="shop", election="brief", type="Paused", reason="PausedUntil"}'
        values: 1x120 stale
      - series: 'zoocrat_election_condition{namespace="shop", election="brief", type="Paused", reason="Resumed"}'
        values: _x121 0x1379
    alert_rule_test:
      - alertname: ZoocratPauseForgotten
        eval_time: 59m
        exp_alerts: []
      - alertname: ZoocratPauseForgotten
        eval_time: 90m
        exp_alerts:
          - &forgotten
            exp_labels: {severity: warning, namespace: shop, election: open, pause: open-ended}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: shop/open has been paused for an hour, with no end set.
              description: A leader that fails is not replaced. Resume it, or pause it again with --for.
      - alertname: ZoocratPauseForgotten
        eval_time: 24h
        exp_alerts:
          - *forgotten
          - exp_labels: {severity: warning, namespace: shop, election: far, pause: timed}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: shop/far has been paused for a day.
              description: A leader that fails is not replaced. Its condition Paused says until when.

  - name: a failed turn alerts until another succeeds
    interval: 1m
    input_series:
      - series: 'zoocrat_election_problem{namespace="shop", election="report", reason="LastTurnFailed"}'
        values: _x5 1x10 stale
    alert_rule_test:
      - alertname: ZoocratTurnFailed
        eval_time: 4m
        exp_alerts: []
      - alertname: ZoocratTurnFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: report}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-command-does-not-run
              summary: The last turn of shop/report did not finish its work.
              description: kubectl zoocrat history says in which pod, and why.
      - alertname: ZoocratTurnFailed
        eval_time: 20m
        exp_alerts: []

  - name: a leader has had no fit successor for a quarter of an hour
    interval: 1m
    input_series:
      - series: 'zoocrat_election_problem{namespace="shop", election="db", reason="NobodyPassesCheck"}'
        values: 1x20
      # A replica catches up.
      - series: 'zoocrat_election_problem{namespace="shop", election="web", reason="CannotHandOver"}'
        values: 1x10 stale
    alert_rule_test:
      - alertname: ZoocratCannotHandOver
        eval_time: 14m
      - alertname: ZoocratCannotHandOver
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, election: db, reason: NobodyPassesCheck}
            exp_annotations:
              runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
              summary: "The leader of shop/db has nobody to hand over to: NobodyPassesCheck."
              description: Its status.notNext says what speaks against each member.
