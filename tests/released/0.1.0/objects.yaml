- apiVersion: v1
  kind: Namespace
  metadata:
    creationTimestamp: 2026-12-31T12:11:41Z
    labels:
      kubernetes.io/metadata.name: shop-25568
    name: shop-25568
    resourceVersion: '264'
    uid: 7a764bf3-b549-4eea-b6da-cdbb02aab70b
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      ended.zoocrat.io/once: '1028'
      ended.zoocrat.io/resting: '1023'
      ended.zoocrat.io/web: '1016'
      retired.zoocrat.io/once: after turn 1028
    creationTimestamp: 2026-12-31T12:11:46Z
    generation: 1
    labels:
      app: web
      member.zoocrat.io/observed: 4d0e533a-b6a4-41a2-9e97-6a253fdc4094
      member.zoocrat.io/once: 4d0e533a-b6a4-41a2-9e97-6a253fdc4094
      member.zoocrat.io/resting: 4d0e533a-b6a4-41a2-9e97-6a253fdc4094
      member.zoocrat.io/web: 4d0e533a-b6a4-41a2-9e97-6a253fdc4094
      role.zoocrat.io/observed: follower
      role.zoocrat.io/resting: follower
      role.zoocrat.io/web: follower
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:ended.zoocrat.io/once: {}
            f:ended.zoocrat.io/resting: {}
            f:ended.zoocrat.io/web: {}
            f:retired.zoocrat.io/once: {}
          f:labels:
            f:member.zoocrat.io/observed: {}
            f:member.zoocrat.io/once: {}
            f:member.zoocrat.io/resting: {}
            f:member.zoocrat.io/web: {}
            f:role.zoocrat.io/observed: {}
            f:role.zoocrat.io/resting: {}
            f:role.zoocrat.io/web: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:12:03Z
    name: web-0
    namespace: shop-25568
    resourceVersion: '475'
    uid: 4d0e533a-b6a4-41a2-9e97-6a253fdc4094
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      ended.zoocrat.io/observed: '1033'
      term.zoocrat.io/once: '1029'
      term.zoocrat.io/web: '1019'
    creationTimestamp: 2026-12-31T12:11:46Z
    generation: 1
    labels:
      app: web
      member.zoocrat.io/observed: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
      member.zoocrat.io/once: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
      member.zoocrat.io/resting: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
      member.zoocrat.io/web: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
      role.zoocrat.io/once: leader
      role.zoocrat.io/resting: follower
      role.zoocrat.io/web: leader
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:ended.zoocrat.io/observed: {}
            f:term.zoocrat.io/once: {}
            f:term.zoocrat.io/web: {}
          f:labels:
            f:member.zoocrat.io/observed: {}
            f:member.zoocrat.io/once: {}
            f:member.zoocrat.io/resting: {}
            f:member.zoocrat.io/web: {}
            f:role.zoocrat.io/once: {}
            f:role.zoocrat.io/resting: {}
            f:role.zoocrat.io/web: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:12:04Z
    name: web-1
    namespace: shop-25568
    resourceVersion: '480'
    uid: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      term.zoocrat.io/observed: '1035'
    creationTimestamp: 2026-12-31T12:11:46Z
    generation: 1
    labels:
      app: web
      member.zoocrat.io/observed: 125e3cda-3d48-438e-afe1-2812f1c9af2b
      member.zoocrat.io/once: 125e3cda-3d48-438e-afe1-2812f1c9af2b
      member.zoocrat.io/resting: 125e3cda-3d48-438e-afe1-2812f1c9af2b
      member.zoocrat.io/web: 125e3cda-3d48-438e-afe1-2812f1c9af2b
      role.zoocrat.io/observed: leader
      role.zoocrat.io/once: follower
      role.zoocrat.io/resting: follower
      role.zoocrat.io/web: follower
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:term.zoocrat.io/observed: {}
          f:labels:
            f:member.zoocrat.io/observed: {}
            f:member.zoocrat.io/once: {}
            f:member.zoocrat.io/resting: {}
            f:member.zoocrat.io/web: {}
            f:role.zoocrat.io/observed: {}
            f:role.zoocrat.io/once: {}
            f:role.zoocrat.io/resting: {}
            f:role.zoocrat.io/web: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:12:04Z
    name: web-2
    namespace: shop-25568
    resourceVersion: '481'
    uid: 125e3cda-3d48-438e-afe1-2812f1c9af2b
- apiVersion: zoocrat.io/v1alpha1
  kind: LeaderElection
  metadata:
    creationTimestamp: 2026-12-31T12:12:01Z
    generation: 1
    managedFields:
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:mode: {}
          f:path: {}
          f:podSelector: {}
          f:service:
            f:ports:
              k:{"port":80,"protocol":"TCP"}:
                .: {}
                f:port: {}
                f:targetPort: {}
      manager: tests
      operation: Apply
      time: 2026-12-31T12:12:01Z
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:claim:
            .: {}
            f:pod: {}
            f:podUID: {}
            f:restarts: {}
            f:seat: {}
            f:since: {}
          f:conditions:
            .: {}
            k:{"type":"Connected"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"LeaderElected"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Stalled"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:history: {}
          f:leader:
            .: {}
            f:id: {}
            f:pod: {}
            f:since: {}
          f:observedGeneration: {}
          f:participantCount: {}
          f:participants: {}
          f:path: {}
          f:term: {}
      manager: zoocrat
      operation: Update
      subresource: status
      time: 2026-12-31T12:12:04Z
    name: observed
    namespace: shop-25568
    resourceVersion: '485'
    uid: e02a3a99-191a-4bfc-8fb0-c80735ca8275
  spec:
    ensemble: default
    mode: Observe
    path: /observed
    podSelector:
      matchLabels:
        app: web
    service:
      ports:
      - port: 80
        protocol: TCP
        targetPort: 8080
    whenDisconnected: Demote
  status:
    claim:
      pod: web-2
      podUID: 125e3cda-3d48-438e-afe1-2812f1c9af2b
      restarts: 0
      seat: _c_944a93b9-fc1c-4b51-919c-8dfbe79d7f9c-latch-0000000001
      since: 2026-12-31T12:12:04.114676Z
    conditions:
    - lastTransitionTime: 2026-12-31T12:12:01Z
      message: Kubernetes reflects ZooKeeper
      observedGeneration: 1
      reason: Running
      status: 'True'
      type: Ready
    - lastTransitionTime: 2026-12-31T12:12:04Z
      message: pod web-2 leads
      observedGeneration: 1
      reason: PodLeads
      status: 'True'
      type: LeaderElected
    - lastTransitionTime: 2026-12-31T12:12:01Z
      message: the session is alive
      observedGeneration: 1
      reason: Connected
      status: 'True'
      type: Connected
    - lastTransitionTime: 2026-12-31T12:12:01Z
      message: ''
      observedGeneration: 1
      reason: NotStalled
      status: 'False'
      type: Stalled
    history:
    - from: 2026-12-31T12:12:02.300859Z
      pod: web-1
      reason: SeatLost
      term: 1033
      to: 2026-12-31T12:12:04.059781Z
    leader:
      id: web-2
      pod: web-2
      since: 2026-12-31T12:12:04.114676Z
    observedGeneration: 1
    participantCount: 2
    participants:
    - id: web-2
      isLeader: true
      pod: web-2
    - id: web-0
      isLeader: false
      pod: web-0
    path: /shop-25568/observed
    term: 1035
- apiVersion: zoocrat.io/v1alpha1
  kind: LeaderElection
  metadata:
    annotations:
      zoocrat.io/step-down: '1028'
    creationTimestamp: 2026-12-31T12:11:59Z
    generation: 1
    managedFields:
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:mode: {}
          f:path: {}
          f:podSelector: {}
          f:service:
            f:ports:
              k:{"port":80,"protocol":"TCP"}:
                .: {}
                f:port: {}
                f:targetPort: {}
          f:turns:
            f:maxSeconds: {}
      manager: tests
      operation: Apply
      time: 2026-12-31T12:11:59Z
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:zoocrat.io/step-down: {}
      manager: kubectl-patch
      operation: Update
      time: 2026-12-31T12:12:00Z
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:claim:
            .: {}
            f:pod: {}
            f:podUID: {}
            f:restarts: {}
            f:seat: {}
            f:since: {}
          f:conditions:
            .: {}
            k:{"type":"Connected"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"LeaderElected"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Stalled"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:history: {}
          f:leader:
            .: {}
            f:id: {}
            f:pod: {}
            f:since: {}
          f:observedGeneration: {}
          f:participantCount: {}
          f:participants: {}
          f:path: {}
          f:term: {}
      manager: zoocrat
      operation: Update
      subresource: status
      time: 2026-12-31T12:12:00Z
    name: once
    namespace: shop-25568
    resourceVersion: '452'
    uid: d8816cfa-ca43-4a71-91d8-f86eca8b07d4
  spec:
    ensemble: default
    mode: Selector
    path: /once
    podSelector:
      matchLabels:
        app: web
    service:
      ports:
      - port: 80
        protocol: TCP
        targetPort: 8080
    turns:
      autoRequeue: false
      maxSeconds: 3600
    whenDisconnected: Demote
  status:
    claim:
      pod: web-1
      podUID: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
      restarts: 0
      seat: _c_d8750665-2d8d-9328-6342-bf0c09a8a55c-lock-0000000001
      since: 2026-12-31T12:12:00.574719Z
    conditions:
    - lastTransitionTime: 2026-12-31T12:12:00Z
      message: pod web-1 leads
      observedGeneration: 1
      reason: PodLeads
      status: 'True'
      type: LeaderElected
    - lastTransitionTime: 2026-12-31T12:12:00Z
      message: Kubernetes reflects ZooKeeper
      observedGeneration: 1
      reason: Running
      status: 'True'
      type: Ready
    - lastTransitionTime: 2026-12-31T12:12:00Z
      message: the session is alive
      observedGeneration: 1
      reason: Connected
      status: 'True'
      type: Connected
    - lastTransitionTime: 2026-12-31T12:12:00Z
      message: ''
      observedGeneration: 1
      reason: NotStalled
      status: 'False'
      type: Stalled
    history:
    - from: 2026-12-31T12:12:00.013711Z
      pod: web-0
      reason: SteppedDown
      term: 1028
      to: 2026-12-31T12:12:00.532170Z
    leader:
      id: web-1
      pod: web-1
      since: 2026-12-31T12:12:00.574719Z
    observedGeneration: 1
    participantCount: 2
    participants:
    - id: web-1
      isLeader: true
      pod: web-1
    - id: web-2
      isLeader: false
      pod: web-2
    path: /shop-25568/once
    term: 1029
- apiVersion: zoocrat.io/v1alpha1
  kind: LeaderElection
  metadata:
    creationTimestamp: 2026-12-31T12:11:58Z
    generation: 1
    managedFields:
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:mode: {}
          f:path: {}
          f:podSelector: {}
          f:service:
            f:ports:
              k:{"port":80,"protocol":"TCP"}:
                .: {}
                f:port: {}
                f:targetPort: {}
          f:turns:
            f:autoRequeue: {}
            f:intervalSeconds: {}
            f:maxSeconds: {}
      manager: tests
      operation: Apply
      time: 2026-12-31T12:11:58Z
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:claim:
            .: {}
            f:pod: {}
            f:podUID: {}
            f:restarts: {}
            f:seat: {}
            f:since: {}
          f:conditions:
            .: {}
            k:{"type":"Connected"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"LeaderElected"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Stalled"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:history: {}
          f:observedGeneration: {}
          f:participantCount: {}
          f:participants: {}
          f:path: {}
          f:term: {}
      manager: zoocrat
      operation: Update
      subresource: status
      time: 2026-12-31T12:11:59Z
    name: resting
    namespace: shop-25568
    resourceVersion: '425'
    uid: 296acc54-50f0-4543-9a88-5edc556fd60b
  spec:
    ensemble: default
    mode: Selector
    path: /resting
    podSelector:
      matchLabels:
        app: web
    service:
      ports:
      - port: 80
        protocol: TCP
        targetPort: 8080
    turns:
      autoRequeue: true
      intervalSeconds: 3600
      maxSeconds: 1
    whenDisconnected: Demote
  status:
    claim:
      pod: web-0
      podUID: 4d0e533a-b6a4-41a2-9e97-6a253fdc4094
      restarts: 0
      seat: _c_a6ed2304-bff4-cdc7-e2bc-2ceb5809fa9b-lock-0000000000
      since: 2026-12-31T12:11:58.692606Z
    conditions:
    - lastTransitionTime: 2026-12-31T12:11:59Z
      message: pod web-1 takes the next turn at 2026-12-31T13:11:58Z
      observedGeneration: 1
      reason: BetweenTurns
      status: 'False'
      type: LeaderElected
    - lastTransitionTime: 2026-12-31T12:11:58Z
      message: Kubernetes reflects ZooKeeper
      observedGeneration: 1
      reason: Running
      status: 'True'
      type: Ready
    - lastTransitionTime: 2026-12-31T12:11:58Z
      message: the session is alive
      observedGeneration: 1
      reason: Connected
      status: 'True'
      type: Connected
    - lastTransitionTime: 2026-12-31T12:11:58Z
      message: ''
      observedGeneration: 1
      reason: NotStalled
      status: 'False'
      type: Stalled
    history:
    - from: 2026-12-31T12:11:58.692606Z
      pod: web-0
      reason: TimeUp
      term: 1023
      to: 2026-12-31T12:11:59.693764Z
    observedGeneration: 1
    participantCount: 3
    participants:
    - id: web-1
      isLeader: false
      pod: web-1
    - id: web-2
      isLeader: false
      pod: web-2
    - id: web-0
      isLeader: false
      pod: web-0
    path: /shop-25568/resting
    term: 1023
- apiVersion: zoocrat.io/v1alpha1
  kind: LeaderElection
  metadata:
    annotations:
      zoocrat.io/step-down: '1016'
    creationTimestamp: 2026-12-31T12:11:52Z
    generation: 1
    managedFields:
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:path: {}
          f:podSelector: {}
          f:service:
            f:ports:
              k:{"port":80,"protocol":"TCP"}:
                .: {}
                f:port: {}
                f:targetPort: {}
      manager: tests
      operation: Apply
      time: 2026-12-31T12:11:52Z
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:zoocrat.io/step-down: {}
      manager: kubectl-patch
      operation: Update
      time: 2026-12-31T12:11:58Z
    - apiVersion: zoocrat.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:claim:
            .: {}
            f:pod: {}
            f:podUID: {}
            f:restarts: {}
            f:seat: {}
            f:since: {}
          f:conditions:
            .: {}
            k:{"type":"Connected"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"LeaderElected"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Stalled"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:history: {}
          f:leader:
            .: {}
            f:id: {}
            f:pod: {}
            f:since: {}
          f:observedGeneration: {}
          f:participantCount: {}
          f:participants: {}
          f:path: {}
          f:term: {}
      manager: zoocrat
      operation: Update
      subresource: status
      time: 2026-12-31T12:11:58Z
    name: web
    namespace: shop-25568
    resourceVersion: '403'
    uid: eaea2076-d544-4b5a-8a47-13e670a488d2
  spec:
    ensemble: default
    mode: Latch
    path: /{namespace}/web
    podSelector:
      matchLabels:
        app: web
    service:
      ports:
      - port: 80
        protocol: TCP
        targetPort: 8080
    whenDisconnected: Demote
  status:
    claim:
      pod: web-1
      podUID: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
      restarts: 0
      seat: _c_6ec4e6bf-33d4-34bd-6342-bf0c09a8a55c-latch-0000000001
      since: 2026-12-31T12:11:58.213229Z
    conditions:
    - lastTransitionTime: 2026-12-31T12:11:58Z
      message: pod web-1 leads
      observedGeneration: 1
      reason: PodLeads
      status: 'True'
      type: LeaderElected
    - lastTransitionTime: 2026-12-31T12:11:53Z
      message: Kubernetes reflects ZooKeeper
      observedGeneration: 1
      reason: Running
      status: 'True'
      type: Ready
    - lastTransitionTime: 2026-12-31T12:11:53Z
      message: the session is alive
      observedGeneration: 1
      reason: Connected
      status: 'True'
      type: Connected
    - lastTransitionTime: 2026-12-31T12:11:53Z
      message: ''
      observedGeneration: 1
      reason: NotStalled
      status: 'False'
      type: Stalled
    history:
    - from: 2026-12-31T12:11:53.135618Z
      pod: web-0
      reason: SteppedDown
      term: 1016
      to: 2026-12-31T12:11:58.162930Z
    leader:
      id: web-1
      pod: web-1
      since: 2026-12-31T12:11:58.213229Z
    observedGeneration: 1
    participantCount: 4
    participants:
    - id: web-1
      isLeader: true
      pod: web-1
    - id: web-2
      isLeader: false
      pod: web-2
    - id: java
      isLeader: false
    - id: web-0
      isLeader: false
      pod: web-0
    path: /shop-25568/{namespace}/web
    term: 1019
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      zoocrat.io/term: '1019'
    creationTimestamp: 2026-12-31T12:11:52Z
    labels:
      zoocrat.io/election: web
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:zoocrat.io/election: {}
        f:spec:
          f:ports:
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:port: {}
              f:targetPort: {}
      manager: tests
      operation: Apply
      time: 2026-12-31T12:11:52Z
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:zoocrat.io/term: {}
        f:spec:
          f:selector: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:11:58Z
    name: mine
    namespace: shop-25568
    resourceVersion: '397'
    uid: eb6a5e1d-6d23-460e-83b1-fca1dcfe7edf
  spec:
    clusterIP: 10.96.35.176
    clusterIPs:
    - 10.96.35.176
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      member.zoocrat.io/web: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      zoocrat.io/term: '1035'
    creationTimestamp: 2026-12-31T12:12:01Z
    labels:
      app.kubernetes.io/managed-by: zoocrat
      zoocrat.io/election: observed
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:zoocrat.io/term: {}
          f:labels:
            .: {}
            f:app.kubernetes.io/managed-by: {}
            f:zoocrat.io/election: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"e02a3a99-191a-4bfc-8fb0-c80735ca8275"}: {}
        f:spec:
          f:internalTrafficPolicy: {}
          f:ports:
            .: {}
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:port: {}
              f:protocol: {}
              f:targetPort: {}
          f:selector: {}
          f:sessionAffinity: {}
          f:type: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:12:04Z
    name: observed-leader
    namespace: shop-25568
    ownerReferences:
    - apiVersion: zoocrat.io/v1alpha1
      controller: true
      kind: LeaderElection
      name: observed
      uid: e02a3a99-191a-4bfc-8fb0-c80735ca8275
    resourceVersion: '482'
    uid: 1ca62197-62ec-40a2-ba0a-b26d43566a79
  spec:
    clusterIP: 10.96.209.86
    clusterIPs:
    - 10.96.209.86
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      member.zoocrat.io/observed: 125e3cda-3d48-438e-afe1-2812f1c9af2b
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      zoocrat.io/term: '1029'
    creationTimestamp: 2026-12-31T12:11:59Z
    labels:
      app.kubernetes.io/managed-by: zoocrat
      zoocrat.io/election: once
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:zoocrat.io/term: {}
          f:labels:
            .: {}
            f:app.kubernetes.io/managed-by: {}
            f:zoocrat.io/election: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"d8816cfa-ca43-4a71-91d8-f86eca8b07d4"}: {}
        f:spec:
          f:internalTrafficPolicy: {}
          f:ports:
            .: {}
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:port: {}
              f:protocol: {}
              f:targetPort: {}
          f:selector: {}
          f:sessionAffinity: {}
          f:type: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:12:00Z
    name: once-leader
    namespace: shop-25568
    ownerReferences:
    - apiVersion: zoocrat.io/v1alpha1
      controller: true
      kind: LeaderElection
      name: once
      uid: d8816cfa-ca43-4a71-91d8-f86eca8b07d4
    resourceVersion: '449'
    uid: a9119fb2-8e7f-4672-9c24-7ab891f7cfac
  spec:
    clusterIP: 10.96.169.125
    clusterIPs:
    - 10.96.169.125
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      member.zoocrat.io/once: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      zoocrat.io/term: 1023-ended
    creationTimestamp: 2026-12-31T12:11:58Z
    labels:
      app.kubernetes.io/managed-by: zoocrat
      zoocrat.io/election: resting
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:zoocrat.io/term: {}
          f:labels:
            .: {}
            f:app.kubernetes.io/managed-by: {}
            f:zoocrat.io/election: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"296acc54-50f0-4543-9a88-5edc556fd60b"}: {}
        f:spec:
          f:internalTrafficPolicy: {}
          f:ports:
            .: {}
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:port: {}
              f:protocol: {}
              f:targetPort: {}
          f:selector: {}
          f:sessionAffinity: {}
          f:type: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:11:59Z
    name: resting-leader
    namespace: shop-25568
    ownerReferences:
    - apiVersion: zoocrat.io/v1alpha1
      controller: true
      kind: LeaderElection
      name: resting
      uid: 296acc54-50f0-4543-9a88-5edc556fd60b
    resourceVersion: '424'
    uid: 6d5ae0c5-fb23-429e-89bb-3d93974ff392
  spec:
    clusterIP: 10.96.212.236
    clusterIPs:
    - 10.96.212.236
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      member.zoocrat.io/resting: none
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      zoocrat.io/term: '1019'
    creationTimestamp: 2026-12-31T12:11:52Z
    labels:
      app.kubernetes.io/managed-by: zoocrat
      zoocrat.io/election: web
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:zoocrat.io/term: {}
          f:labels:
            .: {}
            f:app.kubernetes.io/managed-by: {}
            f:zoocrat.io/election: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"eaea2076-d544-4b5a-8a47-13e670a488d2"}: {}
        f:spec:
          f:internalTrafficPolicy: {}
          f:ports:
            .: {}
            k:{"port":80,"protocol":"TCP"}:
              .: {}
              f:port: {}
              f:protocol: {}
              f:targetPort: {}
          f:selector: {}
          f:sessionAffinity: {}
          f:type: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:11:58Z
    name: web-leader
    namespace: shop-25568
    ownerReferences:
    - apiVersion: zoocrat.io/v1alpha1
      controller: true
      kind: LeaderElection
      name: web
      uid: eaea2076-d544-4b5a-8a47-13e670a488d2
    resourceVersion: '398'
    uid: 7f4ee495-1a6b-44a3-b73f-014ac501f04e
  spec:
    clusterIP: 10.96.126.186
    clusterIPs:
    - 10.96.126.186
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - port: 80
      protocol: TCP
      targetPort: 8080
    selector:
      member.zoocrat.io/web: 1c02d9a2-7739-4897-a5ad-e20e60ea3e02
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    annotations:
      zoocrat.io/namespaces: ''
    creationTimestamp: 2026-12-31T12:11:50Z
    labels:
      zoocrat.io/operator: 'true'
    managedFields:
    - apiVersion: coordination.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:zoocrat.io/namespaces: {}
          f:labels:
            .: {}
            f:zoocrat.io/operator: {}
        f:spec:
          f:acquireTime: {}
          f:holderIdentity: {}
          f:leaseDurationSeconds: {}
          f:leaseTransitions: {}
          f:renewTime: {}
      manager: zoocrat
      operation: Update
      time: 2026-12-31T12:12:07Z
    name: zoocrat
    namespace: shop-25568
    resourceVersion: '494'
    uid: 6a212102-ec44-4886-a4e6-0cc2a5720d88
  spec:
    acquireTime: 2026-12-31T12:11:50.696408Z
    holderIdentity: zoocrat-6568964d-p5mzt_fd19de88
    leaseDurationSeconds: 5
    leaseTransitions: 0
    renewTime: 2026-12-31T12:12:07.139467Z
