# Every rule drops the labels of the replica, so that a failover of the operator is not a new alert.
# The rules about elections read zoocrat_election_problem, which has one series for each entry of status.problems.
# The annotation runbook names the section of the manual that has the remedy.
groups:
  - name: zoocrat
    rules:
      # The operator reports these problems after half a minute, and not for an election that needs no leader.
      - alert: ZoocratNoLeader
        expr: max by (namespace, election) (zoocrat_election_problem{reason=~"NoWorkingLeader|NoMemberForNextTurn"})
        for: 90s
        labels:
          severity: critical
        annotations:
          runbook: docs/guides/troubleshooting.md#a-service-reaches-nobody
          summary: "{{ $labels.namespace }}/{{ $labels.election }} has no working leader."
          description: kubectl zoocrat doctor gives the cause and the remedy.

      # A conflict or a failed write counts only if it keeps a Service from the leader, which LeaderElected shows.
      - alert: ZoocratLeaderUnreachable
        expr: |
          group by (namespace, election) (
            zoocrat_election_problem{reason=~"NobodyPassesProbe|LeaderUnwell|UnmatchedLeader"}
            or zoocrat_election_condition{type="LeaderElected", reason=~"ServiceConflict|WriteFailed"}
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          runbook: docs/guides/troubleshooting.md#a-service-reaches-the-wrong-pod-or-a-sick-one
          summary: "{{ $labels.namespace }}/{{ $labels.election }} has a leader that clients may not reach."
          description: >-
            A Service does not follow the leader, or the leader is unwell and not replaced. kubectl zoocrat doctor says which.

      - alert: ZoocratListenerFailing
        expr: max by (namespace, election, reason) (zoocrat_election_problem{reason=~"NotLeaderFailed|StateChangedFailed"})
        for: 2m
        labels:
          severity: warning
        annotations:
          runbook: docs/guides/troubleshooting.md#problems
          summary: "A pod of {{ $labels.namespace }}/{{ $labels.election }} has not accepted its role: {{ $labels.reason }}."
          description: kubectl zoocrat doctor gives the cause and the remedy.

      # Turns, requests and rollouts end terms by design. Any other reason counts.
      - alert: ZoocratLeaderFlapping
        expr: |
          sum by (namespace, election) (increase(zoocrat_terms_ended_total{
            reason!~"NewRelease|CommandFinished|TurnFinished|TurnFailed|TimeUp|SteppedDown|Returned|NodeCordoned|CannotServe|Retired|PodDeleted|Deselected|ElectionDeleted"
          }[15m])) > 4
        labels:
          severity: warning
        annotations:
          runbook: docs/guides/troubleshooting.md#the-leader-changed-and-nobody-asked
          summary: "{{ $labels.namespace }}/{{ $labels.election }} keeps losing its leader."
          description: Its status.history says why each term ended.

      # This alert holds from the last retry of a turn until a later turn succeeds.
      - alert: ZoocratTurnFailed
        expr: max by (namespace, election) (zoocrat_election_problem{reason="LastTurnFailed"})
        for: 1m
        labels:
          severity: warning
        annotations:
          runbook: docs/guides/troubleshooting.md#a-command-does-not-run
          summary: "The last turn of {{ $labels.namespace }}/{{ $labels.election }} did not finish its work."
          description: kubectl zoocrat history says in which pod, and why.

      - alert: ZoocratDisconnected
        expr: max by (namespace, job, ensemble) (zoocrat_zookeeper_session_state{state="Connected"}) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
          summary: The operator is not connected to the ensemble {{ $labels.ensemble }}.
          description: Nobody is promoted in its elections. The operator's log says why.

      # The listed problems always stall an election. The condition adds the problems that do so only at their worst.
      - alert: ZoocratElectionStalled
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
        annotations:
          runbook: docs/guides/troubleshooting.md#problems
          summary: "{{ $labels.namespace }}/{{ $labels.election }} is stalled: {{ $labels.reason }}."
          description: kubectl zoocrat doctor gives the cause and the remedy.

      # This alert covers each problem that has no alert of its own, also one that a later version adds.
      - alert: ZoocratElectionDegraded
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
        annotations:
          runbook: docs/guides/troubleshooting.md#problems
          summary: "{{ $labels.namespace }}/{{ $labels.election }} has the problem {{ $labels.reason }}."
          description: kubectl zoocrat doctor gives the cause and the remedy.

      - alert: ZoocratStaleConnections
        expr: max by (namespace, election, reason) (zoocrat_election_problem{reason=~"NoAgent|CannotEvict"})
        for: 5m
        labels:
          severity: warning
        annotations:
          runbook: docs/guides/troubleshooting.md#some-clients-stay-with-an-old-leader-or-hang
          summary: "Clients of {{ $labels.namespace }}/{{ $labels.election }} may stay with an old leader: {{ $labels.reason }}."
          description: Its status.problems names the nodes with no agent, or the pod that cannot be evicted.

      # Clients are served, but the next failure or drain finds nobody to take over.
      - alert: ZoocratCannotHandOver
        expr: max by (namespace, election, reason) (zoocrat_election_problem{reason=~"NobodyPassesCheck|CannotHandOver"})
        for: 15m
        labels:
          severity: warning
        annotations:
          runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
          summary: "The leader of {{ $labels.namespace }}/{{ $labels.election }} has nobody to hand over to: {{ $labels.reason }}."
          description: Its status.notNext says what speaks against each member.

      - alert: ZoocratPauseForgotten
        expr: max by (namespace, election) (zoocrat_election_condition{type="Paused", reason="Paused"}) == 1
        for: 1h
        labels:
          severity: warning
          pause: open-ended
        annotations:
          runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
          summary: "{{ $labels.namespace }}/{{ $labels.election }} has been paused for an hour, with no end set."
          description: A leader that fails is not replaced. Resume it, or pause it again with --for.

      - alert: ZoocratPauseForgotten
        expr: max by (namespace, election) (zoocrat_election_condition{type="Paused", reason="PausedUntil"}) == 1
        for: 1d
        labels:
          severity: warning
          pause: timed
        annotations:
          runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
          summary: "{{ $labels.namespace }}/{{ $labels.election }} has been paused for a day."
          description: A leader that fails is not replaced. Its condition Paused says until when.

      # The second series only adds the label other.
      - alert: ZoocratSharedPath
        expr: |
          max by (namespace, election) (zoocrat_election_problem{reason="SharedPath"})
          * on (namespace, election) group_right max by (namespace, election, other) (zoocrat_election_path_collision)
        for: 1m
        labels:
          severity: warning
        annotations:
          runbook: docs/guides/troubleshooting.md#a-service-reaches-nobody
          summary: "{{ $labels.namespace }}/{{ $labels.election }} does not run, because {{ $labels.other }} has its path."
          description: >-
            Create the election again with {namespace} in its path. If sharing
            is meant, set sharedPath to true on each.

      - alert: ZoocratWatchDown
        expr: min by (namespace, job, scope) (zoocrat_watch_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
          summary: The operator cannot watch the namespace {{ $labels.scope }}.
          description: >-
            No leader is replaced there, and statuses are stale. The active replica's /readyz and its log say why.

      - alert: ZoocratSecondRelease
        expr: max by (namespace, other) (zoocrat_election_standing_back) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          runbook: docs/guides/troubleshooting.md#two-installations-watch-one-namespace
          summary: Two installations watch the namespace {{ $labels.namespace }}, and {{ $labels.other }} runs its elections.
          description: Remove one, or give them different watchNamespaces.

      # Looking back a day notices an installation that vanishes while another one still reports.
      - alert: ZoocratNoActiveReplica
        expr: |
          (
            group by (namespace, job) (last_over_time(zoocrat_lease_held[1d]))
            unless on (namespace, job) zoocrat_lease_held == 1
          )
          or absent_over_time(zoocrat_lease_held[1d])
        for: 2m
        labels:
          severity: critical
        annotations:
          runbook: docs/guides/troubleshooting.md#a-leader-is-not-replaced
          summary: No replica of the operator is known to hold the Lease.
          description: Labels and Services stay with the last leaders, and the other alerts are blind.
