apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: leaderelections.zoocrat.io
spec:
  group: zoocrat.io
  names:
    kind: LeaderElection
    plural: leaderelections
    shortNames:
    - le
    singular: leaderelection
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.leader.pod
      name: Leader
      type: string
    - jsonPath: .status.participantCount
      name: Participants
      type: integer
    - jsonPath: .status.term
      name: Term
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="LeaderElected")].reason
      name: State
      type: string
    - jsonPath: .status.leader.id
      name: Leader ID
      priority: 1
      type: string
    - jsonPath: .status.leader.node
      name: Node
      priority: 1
      type: string
    - jsonPath: .status.path
      name: Path
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: LeaderElection runs an Apache Curator election on ZooKeeper for a set of pods, labels the leader, and points Services at it.
        properties:
          spec:
            description: Which pods take part, where their queue is in ZooKeeper, and what follows the leader.
            properties:
              candidates:
                description: Which members may lead, and which of them leads next.
                properties:
                  check:
                    description: Asks each member whether it may lead, with `httpGet`, `tcpSocket` or `grpc` as in `probe`. If the replies are integers, the highest wins. For mode Latch only.
                    properties:
                      grpc:
                        description: Passes if the gRPC health service, without TLS, answers SERVING.
                        properties:
                          port:
                            description: The pod's port, by number or name.
                            maxLength: 15
                            pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                              rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                          service:
                            description: The service to ask about. The default is the whole server.
                            maxLength: 512
                            type: string
                        required:
                        - port
                        type: object
                      httpGet:
                        description: Passes with a status from 200 to 399.
                        properties:
                          httpHeaders:
                            description: Headers to send, each with a `name` and a `value`.
                            items:
                              properties:
                                name:
                                  description: The header's name.
                                  maxLength: 256
                                  type: string
                                  x-kubernetes-validations:
                                  - message: a header's name has only letters, digits, '-' and '_', and no ':'
                                    rule: self.matches('^[-A-Za-z0-9_]+$')
                                value:
                                  description: The header's value. White space around it is dropped.
                                  maxLength: 4096
                                  type: string
                                  x-kubernetes-validations:
                                  - message: a header's value is one line, with no control characters
                                    rule: self.matches(r'^\s*[^\x00-\x08\x0A-\x1F\x7F]*\s*$')
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 32
                            type: array
                          path:
                            default: /
                            description: The path to GET.
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: path must start with '/', and spaces and other special characters must be percent-encoded
                              rule: self.matches(r'^/([-A-Za-z0-9._~!$&\x27()*+,;=:@/?]|%[0-9A-Fa-f]{2})*$')
                          port:
                            description: The pod's port, by number or name.
                            maxLength: 15
                            pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                              rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                          scheme:
                            description: The default is HTTP. With HTTPS, any certificate is accepted.
                            enum:
                            - HTTP
                            - HTTPS
                            type: string
                        required:
                        - port
                        type: object
                      tcpSocket:
                        description: Passes if the connection is accepted.
                        properties:
                          port:
                            description: The pod's port, by number or name.
                            maxLength: 15
                            pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                              rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                        required:
                        - port
                        type: object
                      timeoutMilliseconds:
                        default: 500
                        description: How long one check may take. A member that hangs delays a handover by this long.
                        format: int32
                        maximum: 60000.0
                        minimum: 10.0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: a check has exactly one of httpGet, tcpSocket and grpc
                      rule: '[has(self.httpGet), has(self.tcpSocket), has(self.grpc)].exists_one(given, given)'
                  container:
                    description: The one container whose readiness and restarts count. By default all containers count.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  leaveCordonedNodes:
                    description: Moves the leader off a node that is cordoned, or that Karpenter or the cluster autoscaler is about to remove. For mode Latch only.
                    type: boolean
                  prefer:
                    description: Which members should lead, best first. For mode Latch only.
                    items:
                      properties:
                        nodeSelector:
                          description: Selects members by their nodes' labels.
                          properties:
                            matchExpressions:
                              description: Requirements that the labels must all meet.
                              items:
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 64
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: values must be given for In and NotIn, and left out for Exists and DoesNotExist
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must be there, with exactly these values.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: 'every key must be a label key: a name of at most 63 letters, digits, ''-'', ''_'' or ''.'', with an optional DNS prefix and ''/'''
                                rule: self.all(key, size(key) <= 317 && key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-validations:
                          - message: 'the selector must not be empty: give matchLabels or matchExpressions'
                            rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                        podSelector:
                          description: Selects members by their labels.
                          properties:
                            matchExpressions:
                              description: Requirements that the labels must all meet.
                              items:
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 64
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: values must be given for In and NotIn, and left out for Exists and DoesNotExist
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must be there, with exactly these values.
                              maxProperties: 32
                              type: object
                              x-kubernetes-validations:
                              - message: 'every key must be a label key: a name of at most 63 letters, digits, ''-'', ''_'' or ''.'', with an optional DNS prefix and ''/'''
                                rule: self.all(key, size(key) <= 317 && key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-validations:
                          - message: 'the selector must not be empty: give matchLabels or matchExpressions'
                            rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                      type: object
                      x-kubernetes-validations:
                      - message: an entry of prefer has a podSelector, a nodeSelector or both
                        rule: has(self.podSelector) || has(self.nodeSelector)
                    maxItems: 8
                    type: array
                  requireReady:
                    description: With false, a member can lead as soon as it runs, without being Ready.
                    type: boolean
                  returnAfterSeconds:
                    description: Moves the leader to a more preferred member, once that member has been able to lead for this long.
                    format: int32
                    minimum: 1.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: returnAfterSeconds needs prefer, which says where to return to
                  rule: '!has(self.returnAfterSeconds) || (has(self.prefer) && size(self.prefer) > 0)'
              ensemble:
                default: default
                description: Which of the operator's ZooKeeper clusters, or ensembles, to use. The ensemble cannot be changed.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: 'ensemble is immutable: delete the election and create it again'
                  rule: self == oldSelf
              idPattern:
                description: In mode Observe, a regular expression whose first group finds the leader's id in ZooKeeper's data.
                maxLength: 256
                minLength: 1
                type: string
              listener:
                description: Where the operator sends events to the members. `zoocrat exec` and `zoocrat sidecar` need a listener.
                properties:
                  closeMode:
                    default: NotifyLeader
                    description: With Silent, a leader that `kubectl zoocrat close` takes out of the election is not told to stop leading.
                    enum:
                    - NotifyLeader
                    - Silent
                    type: string
                  grantSeconds:
                    description: How long the leader may work after it last heard from the operator. No other pod leads in that time. `zoocrat exec` needs this field. An edit applies from the next term.
                    format: uint16
                    maximum: 300.0
                    minimum: 6.0
                    type: integer
                  path:
                    default: /
                    description: The path that events are POSTed to.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: path must start with '/', and spaces and other special characters must be percent-encoded
                      rule: self.matches(r'^/([-A-Za-z0-9._~!$&\x27()*+,;=:@/?]|%[0-9A-Fa-f]{2})*$')
                  port:
                    description: The pod's port, by number or name.
                    maxLength: 15
                    pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                      rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                  timeoutSeconds:
                    default: 10
                    description: How long the operator waits for a reply. This also limits each hook, but not a turn.
                    format: int32
                    maximum: 3600.0
                    minimum: 1.0
                    type: integer
                required:
                - port
                type: object
              mode:
                default: Latch
                description: With Latch, a pod leads until it goes. With Selector, the pods take turns. With Observe, the application runs the election, and the operator only reads it. The mode cannot be changed.
                enum:
                - Latch
                - Selector
                - Observe
                type: string
                x-kubernetes-validations:
                - message: 'mode is immutable: delete the election and create it again'
                  rule: self == oldSelf
              participantId:
                description: Each pod's id in ZooKeeper, by default its name. It can have `{name}`, `{namespace}`, `{ip}`, `{node}` and `{ordinal}`. In mode Observe it is the id to look for.
                maxLength: 128
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: participantId may use braces only as {name}, {namespace}, {ip}, {ordinal} or {node}
                  rule: self.matches('^([^{}]|[{](name|namespace|ip|ordinal|node)[}])*$')
              path:
                description: The ZooKeeper path of the election's queue. `{namespace}` stands for the election's namespace. The path cannot be changed.
                maxLength: 512
                type: string
                x-kubernetes-validations:
                - message: path must start with '/'
                  rule: self.startsWith('/')
                - message: path must not end with '/' or contain '//'
                  rule: '!self.endsWith(''/'') && !self.contains(''//'')'
                - message: path must not have a '.' or '..' segment
                  rule: '!self.matches(''/[.][.]?(/|$)'')'
                - message: 'path has a character that ZooKeeper does not allow: a control character, a private-use one, or one above U+FFEF such as an emoji'
                  rule: '!self.matches(r''[\x00-\x1F\x7F-\x9F\x{E000}-\x{F8FF}\x{FFF0}-\x{10FFFF}]'')'
                - message: 'path is immutable: delete the election and create it again'
                  rule: self == oldSelf
              podSelector:
                description: Selects the members among the pods of this namespace.
                properties:
                  matchExpressions:
                    description: Requirements that the labels must all meet.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 64
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: values must be given for In and NotIn, and left out for Exists and DoesNotExist
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be there, with exactly these values.
                    maxProperties: 32
                    type: object
                    x-kubernetes-validations:
                    - message: 'every key must be a label key: a name of at most 63 letters, digits, ''-'', ''_'' or ''.'', with an optional DNS prefix and ''/'''
                      rule: self.all(key, size(key) <= 317 && key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'the selector must not be empty: give matchLabels or matchExpressions'
                  rule: (has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)
              probe:
                description: The operator's own test of the leader. A leader that fails the probe is replaced by a member that passes.
                properties:
                  failureThreshold:
                    default: 3
                    description: How many probes in a row the leader must fail.
                    format: int32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  grpc:
                    description: Passes if the gRPC health service, without TLS, answers SERVING.
                    properties:
                      port:
                        description: The pod's port, by number or name.
                        maxLength: 15
                        pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                          rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                      service:
                        description: The service to ask about. The default is the whole server.
                        maxLength: 512
                        type: string
                    required:
                    - port
                    type: object
                  httpGet:
                    description: Passes with a status from 200 to 399.
                    properties:
                      httpHeaders:
                        description: Headers to send, each with a `name` and a `value`.
                        items:
                          properties:
                            name:
                              description: The header's name.
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: a header's name has only letters, digits, '-' and '_', and no ':'
                                rule: self.matches('^[-A-Za-z0-9_]+$')
                            value:
                              description: The header's value. White space around it is dropped.
                              maxLength: 4096
                              type: string
                              x-kubernetes-validations:
                              - message: a header's value is one line, with no control characters
                                rule: self.matches(r'^\s*[^\x00-\x08\x0A-\x1F\x7F]*\s*$')
                          required:
                          - name
                          - value
                          type: object
                        maxItems: 32
                        type: array
                      path:
                        default: /
                        description: The path to GET.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: path must start with '/', and spaces and other special characters must be percent-encoded
                          rule: self.matches(r'^/([-A-Za-z0-9._~!$&\x27()*+,;=:@/?]|%[0-9A-Fa-f]{2})*$')
                      port:
                        description: The pod's port, by number or name.
                        maxLength: 15
                        pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                          rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                      scheme:
                        description: The default is HTTP. With HTTPS, any certificate is accepted.
                        enum:
                        - HTTP
                        - HTTPS
                        type: string
                    required:
                    - port
                    type: object
                  initialDelayMilliseconds:
                    description: How long a new leader is left alone before its first probe.
                    format: int32
                    maximum: 3600000.0
                    minimum: 0.0
                    type: integer
                  leaderOnly:
                    description: Says that only a leader can pass the probe, so that followers are not probed.
                    type: boolean
                  periodMilliseconds:
                    default: 500
                    description: The time between the starts of two probes.
                    format: int32
                    maximum: 3600000.0
                    minimum: 50.0
                    type: integer
                  tcpSocket:
                    description: Passes if the connection is accepted.
                    properties:
                      port:
                        description: The pod's port, by number or name.
                        maxLength: 15
                        pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                          rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                    required:
                    - port
                    type: object
                  timeoutMilliseconds:
                    default: 500
                    description: How long one probe may take.
                    format: int32
                    maximum: 3600000.0
                    minimum: 10.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: a probe has exactly one of httpGet, tcpSocket and grpc
                  rule: '[has(self.httpGet), has(self.tcpSocket), has(self.grpc)].exists_one(given, given)'
              service:
                description: Makes the Service NAME-leader, which reaches the leader only.
                properties:
                  followers:
                    description: Also makes the Service NAME-followers, which reaches the followers.
                    type: boolean
                  ports:
                    description: The Service's ports.
                    items:
                      properties:
                        appProtocol:
                          description: A hint for load balancers and meshes.
                          maxLength: 317
                          minLength: 1
                          type: string
                        gatePort:
                          description: The port of the pods' gate. The leader's Service then goes to the gate, and not to `targetPort`.
                          format: uint16
                          maximum: 65535.0
                          minimum: 1.0
                          type: integer
                        name:
                          description: The port's name. Each of several ports needs a name.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        port:
                          description: The Service's port.
                          format: int32
                          maximum: 65535.0
                          minimum: 1.0
                          type: integer
                        protocol:
                          default: TCP
                          description: The IP protocol.
                          enum:
                          - TCP
                          - UDP
                          - SCTP
                          type: string
                        targetPort:
                          description: The pod's port, by number or name. The default is `port`.
                          maxLength: 15
                          pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                            rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                      required:
                      - port
                      type: object
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-map-keys:
                    - port
                    - protocol
                    x-kubernetes-list-type: map
                    x-kubernetes-validations:
                    - message: when there are several ports, each needs a name of its own
                      rule: size(self) == 1 || self.all(a, has(a.name) && self.exists_one(b, has(b.name) && a.name == b.name))
                    - message: gatePort is for TCP only
                      rule: self.all(a, !has(a.gatePort) || a.protocol == 'TCP')
                required:
                - ports
                type: object
              sharedPath:
                description: Lets elections in different namespaces share one path and one queue. Each of them must set this field.
                type: boolean
              staleConnections:
                description: What becomes of connections to an old leader. By default they are reset after one second. Reset does not wait, Keep leaves them open, and Evict also evicts the pod.
                enum:
                - Keep
                - Reset
                - Evict
                type: string
              turns:
                description: When turns start and end, in mode Selector.
                properties:
                  autoRequeue:
                    description: Whether a pod gets further turns after its first. The default is true with a schedule or an interval, and otherwise false.
                    type: boolean
                  intervalSeconds:
                    description: The least time between the starts of two turns, in place of a schedule.
                    format: int32
                    minimum: 1.0
                    type: integer
                  maxSeconds:
                    description: The longest that a turn may take.
                    format: int32
                    minimum: 1.0
                    type: integer
                  retries:
                    description: How many more times a turn that has failed is tried at once, each time on the next pod.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                  schedule:
                    description: When turns start, as in a CronJob.
                    maxLength: 256
                    type: string
                  startingDeadlineSeconds:
                    description: A turn that is later than this is skipped.
                    format: int32
                    minimum: 1.0
                    type: integer
                  suspend:
                    description: Starts no further turn, except by `kubectl zoocrat run-now`.
                    type: boolean
                  timeZone:
                    description: The schedule's time zone, such as Europe/Berlin. The default is UTC.
                    maxLength: 64
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give either schedule or intervalSeconds
                  rule: '!has(self.schedule) || !has(self.intervalSeconds)'
                - message: timeZone needs a schedule
                  rule: '!has(self.timeZone) || has(self.schedule)'
                - message: startingDeadlineSeconds needs a schedule
                  rule: '!has(self.startingDeadlineSeconds) || has(self.schedule)'
              whenDisconnected:
                description: Whether the leader stays (Keep) or loses its traffic (Demote) while ZooKeeper is away. By default the leader stays on a private ensemble and in mode Observe.
                enum:
                - Demote
                - Keep
                type: string
            required:
            - path
            - podSelector
            type: object
            x-kubernetes-validations:
            - message: turns is for mode Selector only
              rule: '!has(self.turns) || self.mode == ''Selector'''
            - message: 'gatePort needs a listener, which tells the gates who leads; add listener: {port: 9090}'
              rule: has(self.listener) || !has(self.service) || self.service.ports.all(a, !has(a.gatePort))
            - message: idPattern is for mode Observe only
              rule: '!has(self.idPattern) || self.mode == ''Observe'''
            - message: listener.grantSeconds does not apply to mode Observe, where the next leader does not wait for the operator
              rule: '!has(self.listener) || !has(self.listener.grantSeconds) || self.mode != ''Observe'''
            - message: 'staleConnections: Evict would evict a pod after every turn of mode Selector; use Reset'
              rule: '!has(self.staleConnections) || self.staleConnections != ''Evict'' || self.mode != ''Selector'''
            - message: candidates.check, prefer and leaveCordonedNodes are for mode Latch only; other modes have container and requireReady
              rule: self.mode == 'Latch' || !has(self.candidates) || !(has(self.candidates.check) || has(self.candidates.prefer) || has(self.candidates.leaveCordonedNodes) && self.candidates.leaveCordonedNodes)
          status:
            default:
              observedGeneration: -1
            description: The election as the operator last saw it.
            properties:
              claim:
                description: The operator's own record of the latest term. To learn who leads, read `leader`.
                properties:
                  container:
                    description: The container whose restarts are counted. Absent when all containers count.
                    maxLength: 64
                    type: string
                  grant:
                    description: The term's grants. Absent when it has none.
                    properties:
                      private:
                        description: Whether renewals rest only on the operator's Lease, and never on ZooKeeper.
                        type: boolean
                      seconds:
                        description: How long each lasts.
                        format: uint16
                        maximum: 65535.0
                        minimum: 0.0
                        type: integer
                    required:
                    - private
                    - seconds
                    type: object
                  pod:
                    description: The pod that the term was given to.
                    maxLength: 253
                    type: string
                  podUID:
                    description: The UID of the term's pod.
                    maxLength: 64
                    type: string
                  restarts:
                    description: How often the pod's containers had restarted when the term began.
                    format: int64
                    type: integer
                  retry:
                    description: How many tries of this turn came before. Absent for the first try.
                    format: int32
                    type: integer
                  scheduled:
                    description: The time of the schedule that this turn is for.
                    format: date-time
                    maxLength: 64
                    type: string
                  seat:
                    description: The name of the pod's znode.
                    maxLength: 253
                    type: string
                  since:
                    description: When the term began.
                    format: date-time
                    maxLength: 64
                    type: string
                required:
                - pod
                - podUID
                - restarts
                - seat
                - since
                type: object
              conditions:
                description: Ready, LeaderElected, Connected, Stalled, Degraded and Paused.
                items:
                  properties:
                    lastTransitionTime:
                      description: When status last changed.
                      format: date-time
                      maxLength: 64
                      type: string
                    message:
                      description: The cause, for people.
                      maxLength: 1024
                      type: string
                    observedGeneration:
                      default: 0
                      description: The generation of the spec that this condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one CamelCase word.
                      maxLength: 64
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: Which condition this is.
                      maxLength: 64
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: The last 10 terms, newest first, and why each ended.
                items:
                  properties:
                    detail:
                      description: 'More about the reason: what the probe, the listener or a server answered, or who asked for the step-down.'
                      maxLength: 256
                      type: string
                    from:
                      description: When the term began.
                      format: date-time
                      maxLength: 64
                      type: string
                    notStarted:
                      description: The term was a turn whose work never started, so the turn passed to another pod.
                      type: boolean
                    pod:
                      description: The pod that led.
                      maxLength: 253
                      type: string
                    reason:
                      description: Why the term ended, such as SteppedDown, PodDeleted or PodNotReady.
                      maxLength: 64
                      type: string
                    term:
                      description: The term's token.
                      format: int64
                      type: integer
                    to:
                      description: When the term ended.
                      format: date-time
                      maxLength: 64
                      type: string
                  required:
                  - from
                  - pod
                  - reason
                  - term
                  - to
                  type: object
                maxItems: 10
                type: array
              leader:
                description: The leader's `id`, `pod` and `node`, and `since` when it leads. Another client or cluster that leads has no `pod`.
                properties:
                  id:
                    description: The leader's participant id.
                    maxLength: 512
                    type: string
                  node:
                    description: The node of the leader's pod.
                    maxLength: 253
                    type: string
                  pod:
                    description: The leader's pod. Absent when another client or cluster leads.
                    maxLength: 253
                    type: string
                  since:
                    description: When the term began, or when the operator first saw another client lead.
                    format: date-time
                    maxLength: 64
                    type: string
                required:
                - id
                - since
                type: object
              next:
                description: Who would lead if the term ended now.
                properties:
                  detail:
                    description: The probe's failure, if the next leader fails the probe.
                    maxLength: 256
                    type: string
                  id:
                    description: The next leader's participant id.
                    maxLength: 512
                    type: string
                  pod:
                    description: The next leader's pod. Absent for another client or cluster.
                    maxLength: 253
                    type: string
                required:
                - id
                type: object
              noWorkingLeaderSince:
                description: Since when the election has needed a working leader, and had none.
                format: date-time
                maxLength: 64
                type: string
              notNext:
                description: Why each of the other members would not lead next, for up to 100 members.
                items:
                  properties:
                    detail:
                      description: The failure of the check or the probe.
                      maxLength: 256
                      type: string
                    pod:
                      description: The member's pod.
                      maxLength: 253
                      type: string
                    reason:
                      description: Why the member is not next, such as FailsCheck or LaterInQueue.
                      maxLength: 64
                      type: string
                  required:
                  - pod
                  - reason
                  type: object
                maxItems: 100
                type: array
              observedGeneration:
                default: -1
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              oldLeaders:
                description: The old leaders that have yet to accept notLeader, or to be evicted.
                items:
                  properties:
                    awaitsEviction:
                      description: The pod is to be evicted, once another pod has the traffic and the pod's disruption budget allows.
                      type: boolean
                    awaitsNotLeader:
                      description: The pod's listener has not answered notLeader, which is sent until it does.
                      type: boolean
                    pod:
                      description: The pod that led.
                      maxLength: 253
                      type: string
                    podUID:
                      description: The UID of the pod that led.
                      maxLength: 64
                      type: string
                    reason:
                      description: Why the pod's last term ended.
                      maxLength: 64
                      type: string
                    term:
                      description: The token of the pod's last term.
                      format: int64
                      type: integer
                  required:
                  - pod
                  - podUID
                  - reason
                  - term
                  type: object
                maxItems: 100
                type: array
              operator:
                description: The installation of zoocrat that runs the election.
                properties:
                  askedBy:
                    description: The Lease of a later installation that asks whether this installation is still there. This installation answers by removing the field.
                    maxLength: 512
                    type: string
                  lease:
                    description: The installation's Lease, as namespace/name.
                    maxLength: 512
                    type: string
                  since:
                    description: When that Lease was created.
                    format: date-time
                    maxLength: 64
                    type: string
                required:
                - lease
                - since
                type: object
              participantCount:
                description: The length of the queue.
                format: int64
                type: integer
              participants:
                description: The first 100 entries of the queue.
                items:
                  properties:
                    id:
                      description: The participant's id. Control characters are escaped, and a long id is cut.
                      maxLength: 512
                      type: string
                    isLeader:
                      description: Whether this participant leads.
                      type: boolean
                    pod:
                      description: The participant's pod. Absent for another client or cluster.
                      maxLength: 253
                      type: string
                  required:
                  - id
                  - isLeader
                  type: object
                maxItems: 100
                type: array
              path:
                description: The full path in ZooKeeper.
                maxLength: 2048
                type: string
              pausedUntil:
                description: When the pause ends, if it has an end.
                format: date-time
                maxLength: 64
                type: string
              problems:
                description: Everything that is wrong now, worst first.
                items:
                  properties:
                    message:
                      description: What is wrong.
                      maxLength: 1024
                      type: string
                    reason:
                      description: The kind of problem, in one CamelCase word. The list has each reason at most once.
                      maxLength: 64
                      type: string
                    remedy:
                      description: What to do about the problem.
                      maxLength: 1024
                      type: string
                    since:
                      description: When the problem began.
                      format: date-time
                      maxLength: 64
                      type: string
                  required:
                  - message
                  - reason
                  - remedy
                  - since
                  type: object
                maxItems: 64
                type: array
              refusedRequest:
                description: Why the step-down that the annotations ask for was refused.
                properties:
                  message:
                    description: Why the request was refused.
                    maxLength: 1024
                    type: string
                  stepDown:
                    description: The value of the zoocrat.io/step-down annotation.
                    maxLength: 253
                    type: string
                  successor:
                    description: The value of the zoocrat.io/successor annotation.
                    maxLength: 253
                    type: string
                required:
                - message
                - stepDown
                type: object
              term:
                description: The token of the latest term of this election's pods.
                format: int64
                type: integer
              turns:
                description: A job's `nextStart`, `lastResult` and `lastSuccess`.
                properties:
                  lastResult:
                    description: 'How the last turn ended, after its retries: Succeeded, Failed or Interrupted.'
                    maxLength: 64
                    type: string
                  lastSuccess:
                    description: When the last turn that succeeded ended.
                    format: date-time
                    maxLength: 64
                    type: string
                  nextStart:
                    description: When the next turn is due. This time lies in the past while the turn cannot start.
                    format: date-time
                    maxLength: 64
                    type: string
                  requested:
                    description: The latest turn that was started by the annotation zoocrat.io/run-now.
                    properties:
                      finished:
                        description: Whether that try has ended, and no other follows.
                        type: boolean
                      id:
                        description: The value of the annotation.
                        maxLength: 253
                        type: string
                      term:
                        description: The token of the turn's latest try.
                        format: int64
                        type: integer
                    required:
                    - id
                    - term
                    type: object
                  schedule:
                    description: The schedule and its zone, as the operator last saw them.
                    maxLength: 512
                    type: string
                  scheduleSince:
                    description: When the operator saw the last edit of the schedule. No turn starts for an earlier time.
                    format: date-time
                    maxLength: 64
                    type: string
                type: object
              whenDisconnected:
                description: The policy in effect, Keep or Demote, when `spec.whenDisconnected` is not set.
                enum:
                - Demote
                - Keep
                type: string
            type: object
        required:
        - spec
        title: LeaderElection
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 53 characters, so that the names derived from it fit
          rule: size(self.metadata.name) <= 53
        - message: the name must start with a letter and have only lower-case letters, digits and '-', since a Service is named after it
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
