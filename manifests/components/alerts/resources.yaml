# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: zoocrat
    app.kubernetes.io/name: zoocrat
    app.kubernetes.io/version: 0.3.0
  name: zoocrat
  namespace: zoocrat
spec:
  groups:
  - name: zoocrat
    rules:
    - alert: ZoocratNoLeader
      annotations:
        description: kubectl zoocrat doctor gives the cause and the remedy.
        runbook: docs/guides/troubleshooting.md#a-service-reaches-nobody
        summary: '{{ $labels.namespace }}/{{ $labels.election }} has no working leader.'
      expr: max by (namespace, election) (zoocrat_election_problem{reason=~"NoWorkingLeader|NoMemberForNextTurn"})
      for: 90s
      labels:
        severity: critical
    - alert: ZoocratLeaderUnreachable
      annotations:
        description: A Service does not follow the leader, or the leader is unwell
          and not replaced. kubectl zoocrat doctor says which.
        runbook: docs/guides/troubleshooting.md#a-service-reaches-the-wrong-pod-or-a-sick-one
        summary: '{{ $labels.namespace }}/{{ $labels.election }} has a leader that
          clients may not reach.'
      expr: |
        group by (namespace, election) (
          zoocrat_election_problem{reason=~"NobodyPassesProbe|LeaderUnwell|UnmatchedLeader"}
          or zoocrat_election_condition{type="LeaderElected", reason=~"ServiceConflict|WriteFailed"}
        )
      for: 1m
      labels:
        severity: critical
    - alert: ZoocratListenerFailing
      annotations:
        description: kubectl zoocrat doctor gives the cause and the remedy.
        runbook: docs/guides/troubleshooting.md#problems
        summary: 'A pod of {{ $labels.namespace }}/{{ $labels.election }} has not
          accepted its role: {{ $labels.reason }}.'
      expr: max by (namespace, election, reason) (zoocrat_election_problem{reason=~"NotLeaderFailed|StateChangedFailed"})
      for: 2m
      labels:
        severity: warning
    - alert: ZoocratLeaderFlapping
      annotations:
        description: Its status.history says why each term ended.
        runbook: docs/guides/troubleshooting.md#the-leader-changed-and-nobody-asked
        summary: '{{ $labels.namespace }}/{{ $labels.election }} keeps losing its
          leader.'
      expr: |
        sum by (namespace, election) (increase(zoocrat_terms_ended_total{
          reason!~"NewRelease|CommandFinished|TurnFinished|TurnFailed|TimeUp|SteppedDown|Returned|NodeCordoned|CannotServe|Retired|PodDeleted|Deselected|ElectionDeleted"
        }[15m])) > 4
      labels:
        severity: warning
    - alert: ZoocratTurnFailed
      annotations:
        description: kubectl zoocrat history says in which pod, and why.
        runbook: docs/guides/troubleshooting.md#a-command-does-not-run
        summary: The last turn of {{ $labels.namespace }}/{{ $labels.election }} did
          not finish its work.
      expr: max by (namespace, election) (zoocrat_election_problem{reason="LastTurnFailed"})
      for: 1m
      labels:
        severity: warning
    - alert: ZoocratDisconnected
      annotations:
        description: Nobody is promoted in its elections. The operator's log says
          why.
        runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
        summary: The operator is not connected to the ensemble {{ $labels.ensemble
          }}.
      expr: max by (namespace, job, ensemble) (zoocrat_zookeeper_session_state{state="Connected"})
        == 0
      for: 1m
      labels:
        severity: critical
    - alert: ZoocratElectionStalled
      annotations:
        description: kubectl zoocrat doctor gives the cause and the remedy.
        runbook: docs/guides/troubleshooting.md#problems
        summary: '{{ $labels.namespace }}/{{ $labels.election }} is stalled: {{ $labels.reason
          }}.'
      expr: |
        max by (namespace, election, reason) (
          zoocrat_election_problem{reason=~"InvalidSpec|UnknownEnsemble|ForbiddenEnsemble|ReservedPath|InvalidSchedule|InvalidPattern|InvalidPause"}
          or zoocrat_election_problem{reason=~"BadCredentials|AuthFailed|TlsFailed|AccessDenied|CannotReadNodes|ServiceConflict"}
          or zoocrat_election_problem{reason=~"SharedPath|MixedRecipes|StrayNode|TooManySeats|KeepWithForeignSeats"}
          or zoocrat_election_condition{type="Stalled"} == 1
        )
      for: 5m
      labels:
        severity: warning
    - alert: ZoocratElectionDegraded
      annotations:
        description: kubectl zoocrat doctor gives the cause and the remedy.
        runbook: docs/guides/troubleshooting.md#problems
        summary: '{{ $labels.namespace }}/{{ $labels.election }} has the problem {{
          $labels.reason }}.'
      expr: |
        max by (namespace, election, reason) (zoocrat_election_problem{
          reason!~"NoWorkingLeader|NoMemberForNextTurn|NobodyPassesProbe|LeaderUnwell|UnmatchedLeader|Disconnected",
          reason!~"NotLeaderFailed|StateChangedFailed|LastTurnFailed|NoAgent|CannotEvict|NobodyPassesCheck|CannotHandOver|SharedPath",
          reason!~"InvalidSpec|UnknownEnsemble|ForbiddenEnsemble|ReservedPath|InvalidSchedule|InvalidPattern|InvalidPause",
          reason!~"BadCredentials|AuthFailed|TlsFailed|AccessDenied|CannotReadNodes|ServiceConflict",
          reason!~"MixedRecipes|StrayNode|TooManySeats|KeepWithForeignSeats"
        })
      for: 15m
      labels:
        severity: warning
    - alert: ZoocratStaleConnections
      annotations:
        description: Its status.problems names the nodes with no agent, or the pod
          that cannot be evicted.
        runbook: docs/guides/troubleshooting.md#some-clients-stay-with-an-old-leader-or-hang
        summary: 'Clients of {{ $labels.namespace }}/{{ $labels.election }} may stay
          with an old leader: {{ $labels.reason }}.'
      expr: max by (namespace, election, reason) (zoocrat_election_problem{reason=~"NoAgent|CannotEvict"})
      for: 5m
      labels:
        severity: warning
    - alert: ZoocratCannotHandOver
      annotations:
        description: Its status.notNext says what speaks against each member.
        runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
        summary: 'The leader of {{ $labels.namespace }}/{{ $labels.election }} has
          nobody to hand over to: {{ $labels.reason }}.'
      expr: max by (namespace, election, reason) (zoocrat_election_problem{reason=~"NobodyPassesCheck|CannotHandOver"})
      for: 15m
      labels:
        severity: warning
    - alert: ZoocratPauseForgotten
      annotations:
        description: A leader that fails is not replaced. Resume it, or pause it again
          with --for.
        runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
        summary: '{{ $labels.namespace }}/{{ $labels.election }} has been paused for
          an hour, with no end set.'
      expr: max by (namespace, election) (zoocrat_election_condition{type="Paused",
        reason="Paused"}) == 1
      for: 1h
      labels:
        pause: open-ended
        severity: warning
    - alert: ZoocratPauseForgotten
      annotations:
        description: A leader that fails is not replaced. Its condition Paused says
          until when.
        runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
        summary: '{{ $labels.namespace }}/{{ $labels.election }} has been paused for
          a day.'
      expr: max by (namespace, election) (zoocrat_election_condition{type="Paused",
        reason="PausedUntil"}) == 1
      for: 1d
      labels:
        pause: timed
        severity: warning
    - alert: ZoocratSharedPath
      annotations:
        description: Create the election again with {namespace} in its path. If sharing
          is meant, set sharedPath to true on each.
        runbook: docs/guides/troubleshooting.md#a-service-reaches-nobody
        summary: '{{ $labels.namespace }}/{{ $labels.election }} does not run, because
          {{ $labels.other }} has its path.'
      expr: |
        max by (namespace, election) (zoocrat_election_problem{reason="SharedPath"})
        * on (namespace, election) group_right max by (namespace, election, other) (zoocrat_election_path_collision)
      for: 1m
      labels:
        severity: warning
    - alert: ZoocratWatchDown
      annotations:
        description: No leader is replaced there, and statuses are stale. The active
          replica's /readyz and its log say why.
        runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
        summary: The operator cannot watch the namespace {{ $labels.scope }}.
      expr: min by (namespace, job, scope) (zoocrat_watch_up) == 0
      for: 1m
      labels:
        severity: critical
    - alert: ZoocratSecondRelease
      annotations:
        description: Remove one, or give them different watchNamespaces.
        runbook: docs/guides/troubleshooting.md#two-installations-watch-one-namespace
        summary: Two installations watch the namespace {{ $labels.namespace }}, and
          {{ $labels.other }} runs its elections.
      expr: max by (namespace, other) (zoocrat_election_standing_back) == 1
      for: 5m
      labels:
        severity: warning
    - alert: ZoocratNoActiveReplica
      annotations:
        description: Labels and Services stay with the last leaders, and the other
          alerts are blind.
        runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
        summary: No replica of the operator is known to hold the Lease.
      expr: |
        (
          group by (namespace, job) (last_over_time(zoocrat_lease_held[1d]))
          unless on (namespace, job) zoocrat_lease_held == 1
        )
        or absent_over_time(zoocrat_lease_held[1d])
      for: 2m
      labels:
        severity: critical
