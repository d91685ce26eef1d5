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
            description: Which pods contend, where in ZooKeeper, and what follows the leader.
            properties:
              candidates:
                description: Which members may lead, and which of them leads next.
                properties:
                  check:
                    description: A member that fails this is not promoted. If the body of the reply is an integer, such as a replication offset, the highest wins. For mode Latch only.
                    properties:
                      grpc:
                        description: A call of the standard gRPC health service, without TLS, that passes with SERVING.
                        properties:
                          port:
                            description: The pod's port, as a number or as the name of a container port.
                            maxLength: 15
                            pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                              rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                          service:
                            description: The service to ask about. Unset means the server as a whole.
                            maxLength: 512
                            type: string
                        required:
                        - port
                        type: object
                      httpGet:
                        description: A GET that passes with a status from 200 to 399. A redirect is not followed.
                        properties:
                          httpHeaders:
                            description: Headers to send. The request goes to the pod's own IP, whatever Host says.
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
                            description: The path to GET. It may have a query.
                            maxLength: 512
                            type: string
                            x-kubernetes-validations:
                            - message: path must start with '/', and spaces and other special characters must be percent-encoded
                              rule: self.matches(r'^/([-A-Za-z0-9._~!$&\x27()*+,;=:@/?]|%[0-9A-Fa-f]{2})*$')
                          port:
                            description: The pod's port, as a number or as the name of a container port.
                            maxLength: 15
                            pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                              rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                          scheme:
                            description: With HTTPS, any certificate is accepted. Unset means HTTP.
                            enum:
                            - HTTP
                            - HTTPS
                            type: string
                        required:
                        - port
                        type: object
                      tcpSocket:
                        description: A TCP connection that passes if it is accepted. The kernel accepts one for a hung process, too.
                        properties:
                          port:
                            description: The pod's port, as a number or as the name of a container port.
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
                        description: How long one check may take. A member that hangs delays a handover by this much.
                        format: int32
                        maximum: 60000.0
                        minimum: 10.0
                        type: integer
                    type: object
                    x-kubernetes-validations:
                    - message: a check has exactly one of httpGet, tcpSocket and grpc
                      rule: '[has(self.httpGet), has(self.tcpSocket), has(self.grpc)].exists_one(given, given)'
                  container:
                    description: Only this container's readiness and restarts count. Unset means those of the whole pod.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  leaveCordonedNodes:
                    description: The leader hands over when its node is cordoned, and members on such nodes are passed over. The taints of Karpenter and the cluster autoscaler count as a cordon. The operator needs the right to read nodes. For mode Latch only.
                    type: boolean
                  prefer:
                    description: The first entry that a member matches is its rank, and a member that matches none comes last. For mode Latch only.
                    items:
                      properties:
                        nodeSelector:
                          description: What the labels of its node must match. The operator needs the right to read nodes.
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
                          description: What the member's labels must match.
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
                    description: With false, a member need only be running. That is for applications that are Ready only while they lead. Unset means true.
                    type: boolean
                  returnAfterSeconds:
                    description: The leader hands over to a better-preferred member once that has been fit to lead for this long. Unset means never.
                    format: int32
                    minimum: 1.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: returnAfterSeconds needs prefer, which says where to return to
                  rule: '!has(self.returnAfterSeconds) || (has(self.prefer) && size(self.prefer) > 0)'
              ensemble:
                default: default
                description: Which of the ZooKeeper ensembles in the operator's settings to use. Immutable.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: 'ensemble is immutable: delete the election and create it again'
                  rule: self == oldSelf
              idPattern:
                description: 'For mode Observe only: a regular expression over the bytes of a seat''s payload, whose first group is the id. Unset means that the whole payload is the id.'
                maxLength: 256
                minLength: 1
                type: string
              listener:
                description: Makes the operator POST the events isLeader, notLeader, takeLeadership and stateChanged to the members, and with grants stillLeader.
                properties:
                  closeMode:
                    default: NotifyLeader
                    description: With Silent, a leader that retires gets no notLeader.
                    enum:
                    - NotifyLeader
                    - Silent
                    type: string
                  grantSeconds:
                    description: Turns grants on, which `zoocrat exec` needs. The leader may act only for this long after the last renewal, and no other pod leads before it has stopped or that time has passed. An edit applies from the next term.
                    format: uint16
                    maximum: 300.0
                    minimum: 6.0
                    type: integer
                  path:
                    default: /
                    description: The path to POST to. It may have a query.
                    maxLength: 512
                    type: string
                    x-kubernetes-validations:
                    - message: path must start with '/', and spaces and other special characters must be percent-encoded
                      rule: self.matches(r'^/([-A-Za-z0-9._~!$&\x27()*+,;=:@/?]|%[0-9A-Fa-f]{2})*$')
                  port:
                    description: The pod's port, as a number or as the name of a container port.
                    maxLength: 15
                    pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                      rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                  timeoutSeconds:
                    default: 10
                    description: How long to wait for a reply. takeLeadership waits for as long as the turn lasts.
                    format: int32
                    maximum: 3600.0
                    minimum: 1.0
                    type: integer
                required:
                - port
                type: object
              mode:
                default: Latch
                description: 'The Curator recipe. Latch (LeaderLatch): a pod leads until it goes. Selector (LeaderSelector): a pod takes a turn, then hands over. Or Observe: the application runs the election itself, and the operator only reads it. Immutable.'
                enum:
                - Latch
                - Selector
                - Observe
                type: string
                x-kubernetes-validations:
                - message: 'mode is immutable: delete the election and create it again'
                  rule: self == oldSelf
              participantId:
                description: The id that other contenders see for each pod (Curator's id). {name}, {namespace}, {ip} and {node} stand for the pod's, and {ordinal} for the number that ends its name. Unset means {name}. In mode Observe it is the id to look for, and unset means any id with the pod's IP, name or DNS name as its host.
                maxLength: 128
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: participantId may use braces only as {name}, {namespace}, {ip}, {ordinal} or {node}
                  rule: self.matches('^([^{}]|[{](name|namespace|ip|ordinal|node)[}])*$')
              path:
                description: The ZooKeeper path under which contenders queue, as Curator is given it. {namespace} stands for the election's Kubernetes namespace, so that one manifest can serve in several. The ensemble's namespace is put before it. Immutable.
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
                description: The pods in this namespace that take part. A pod contends while it is Ready, has an IP, and is neither terminating nor retired. See candidates for other ideas of Ready.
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
                description: 'The operator''s own check of the leader. A leader that fails it is deposed in favour of a member that passes it. Without a probe, a lost node is noticed too, but a leader that hangs stays until it is unready. In mode Observe it asks whether a pod serves as the leader: the winner gets traffic only while it passes, and when the first seat names no member, the one member that passes leads.'
                properties:
                  failureThreshold:
                    default: 3
                    description: How many probes in a row the leader must fail.
                    format: int32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  grpc:
                    description: A call of the standard gRPC health service, without TLS, that passes with SERVING.
                    properties:
                      port:
                        description: The pod's port, as a number or as the name of a container port.
                        maxLength: 15
                        pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                          rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                      service:
                        description: The service to ask about. Unset means the server as a whole.
                        maxLength: 512
                        type: string
                    required:
                    - port
                    type: object
                  httpGet:
                    description: A GET that passes with a status from 200 to 399. A redirect is not followed.
                    properties:
                      httpHeaders:
                        description: Headers to send. The request goes to the pod's own IP, whatever Host says.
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
                        description: The path to GET. It may have a query.
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: path must start with '/', and spaces and other special characters must be percent-encoded
                          rule: self.matches(r'^/([-A-Za-z0-9._~!$&\x27()*+,;=:@/?]|%[0-9A-Fa-f]{2})*$')
                      port:
                        description: The pod's port, as a number or as the name of a container port.
                        maxLength: 15
                        pattern: ^([0-9]+-)*[0-9]*[a-z](-?[a-z0-9])*$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: a port is a number from 1 to 65535, without quotes, or the name of a container port
                          rule: 'type(self) in [int] ? self >= 1 && self <= 65535 : size(self) > 5 || [0, 1, 2, 3, 4].exists(i, i < size(self) && self.charAt(i) > ''9'')'
                      scheme:
                        description: With HTTPS, any certificate is accepted. Unset means HTTP.
                        enum:
                        - HTTP
                        - HTTPS
                        type: string
                    required:
                    - port
                    type: object
                  initialDelayMilliseconds:
                    description: How long after the start of each term the leader is first probed. Unset means at once. It has no effect in mode Observe, where a term starts only when the winner passes.
                    format: int32
                    maximum: 3600000.0
                    minimum: 0.0
                    type: integer
                  leaderOnly:
                    description: Only a leader passes the probe, so followers are not asked. A leader that fails is then deposed even if the fault is in the operator's own network. Mode Observe implies it.
                    type: boolean
                  periodMilliseconds:
                    default: 500
                    description: The time from the start of one probe to the start of the next.
                    format: int32
                    maximum: 3600000.0
                    minimum: 50.0
                    type: integer
                  tcpSocket:
                    description: A TCP connection that passes if it is accepted. The kernel accepts one for a hung process, too.
                    properties:
                      port:
                        description: The pod's port, as a number or as the name of a container port.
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
                description: Makes the operator create and own a ClusterIP Service, NAME-leader, that reaches the leader only.
                properties:
                  followers:
                    description: Also makes the Service NAME-followers, with the same ports, which reaches the followers.
                    type: boolean
                  ports:
                    description: The Service's ports.
                    items:
                      properties:
                        appProtocol:
                          description: The application protocol, as a hint for load balancers and meshes.
                          maxLength: 317
                          minLength: 1
                          type: string
                        gatePort:
                          description: The port of the pods' gate, as given to `--gate`. The leader's Service then goes to the gate, and only the followers' Service goes to targetPort.
                          format: uint16
                          maximum: 65535.0
                          minimum: 1.0
                          type: integer
                        name:
                          description: The port's name. Required when there are several.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        port:
                          description: The port that the Service listens on.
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
                          description: The pod's port, as a number or as the name of a container port. Unset means the same as port.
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
                description: Says that this path is shared with an election in another namespace, on purpose. If both elections say so, their pods are one queue. Otherwise the later election does not run.
                type: boolean
              staleConnections:
                description: What becomes of the connections that are open to an old leader. If this is not set, the node agent resets those through a steered Service, one second after new connections have moved. Reset does not wait that second. Keep leaves them. Evict resets them too, and also evicts the old leader's pod, which the installation must allow.
                enum:
                - Keep
                - Reset
                - Evict
                type: string
              turns:
                description: How turns are taken. For mode Selector only.
                properties:
                  autoRequeue:
                    description: Whether a pod joins at the back after its turn. If not, it is retired until someone requeues it. Unset means true with a schedule or an interval, and otherwise false.
                    type: boolean
                  intervalSeconds:
                    description: The least time from the start of one turn to the start of the next, among this election's pods. The next pod waits at the head of the queue, so foreign contenders wait too.
                    format: int32
                    minimum: 1.0
                    type: integer
                  maxSeconds:
                    description: The longest turn, counted from status.leader.since. Unset means no limit.
                    format: int32
                    minimum: 1.0
                    type: integer
                  retries:
                    description: How often a turn that failed or was cut short passes to the next pod at once, without waiting for the schedule or the interval. Unset means 0.
                    format: int32
                    maximum: 100.0
                    minimum: 0.0
                    type: integer
                  schedule:
                    description: When turns start, in a CronJob's syntax, such as "0 2 * * *". Turns never overlap. Starts that were missed are made up for by one turn, as soon as it can start.
                    maxLength: 256
                    type: string
                  startingDeadlineSeconds:
                    description: How late a turn may start. A time of the schedule that is missed by more is skipped. Unset means no limit.
                    format: int32
                    minimum: 1.0
                    type: integer
                  suspend:
                    description: No turn starts, except by kubectl zoocrat run-now. A turn that runs goes on, with its retries.
                    type: boolean
                  timeZone:
                    description: The schedule's time zone, such as Europe/Berlin. Unset means UTC.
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
                description: What happens to the leader when the operator cannot show that its ZooKeeper session is alive. Demote takes its role away before its seat can expire. Keep leaves it in place, which is safe only on a path with no foreign contenders. Unset means Keep in mode Observe, and on a private ensemble while the queue has no foreign seat; otherwise Demote.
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
                description: The operator's own record of that term. It stays after the term has ended; read leader to learn who leads.
                properties:
                  container:
                    description: The one container whose restarts those are. Absent when they are those of all.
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
                    description: Which retry of a turn this is. Absent for the first try.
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
                description: Ready, LeaderElected, Connected, Stalled and Degraded, and Paused once the election has been paused.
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
                description: The last 10 ended terms of this election's pods, newest first.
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
                description: Who leads. Absent when nobody does.
                properties:
                  id:
                    description: The leader's participant id.
                    maxLength: 512
                    type: string
                  node:
                    description: The node of the leader's pod. Absent when the leader is foreign.
                    maxLength: 253
                    type: string
                  pod:
                    description: The leader's pod. Absent when the leader is foreign.
                    maxLength: 253
                    type: string
                  since:
                    description: When the term began, or when a foreign leader was first seen.
                    format: date-time
                    maxLength: 64
                    type: string
                required:
                - id
                - since
                type: object
              next:
                description: Who would lead if the term ended now, as far as is known. Absent when nobody would, and in mode Observe.
                properties:
                  detail:
                    description: What its probe got, if it fails that and is next all the same.
                    maxLength: 256
                    type: string
                  id:
                    description: The next leader's participant id.
                    maxLength: 512
                    type: string
                  pod:
                    description: The next leader's pod. Absent when the next leader is foreign.
                    maxLength: 253
                    type: string
                required:
                - id
                type: object
              noWorkingLeaderSince:
                description: Since when the election has had no working leader, though it needs one. Ready turns false within 30 seconds.
                format: date-time
                maxLength: 64
                type: string
              notNext:
                description: Why each of the other members would not. The first 100, best first.
                items:
                  properties:
                    detail:
                      description: What the check or the probe got.
                      maxLength: 256
                      type: string
                    pod:
                      description: The member.
                      maxLength: 253
                      type: string
                    reason:
                      description: The first thing that speaks against it, such as FailsCheck, LessPreferred or LaterInQueue.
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
                description: The generation of the spec that this status describes. It is -1 until an operator has seen the election.
                format: int64
                type: integer
              oldLeaders:
                description: The pods whose terms are over, and that have yet to hear notLeader or to be evicted. Newest first.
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
                      description: Why that term ended.
                      maxLength: 64
                      type: string
                    term:
                      description: The token of its last term.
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
                description: The installation of zoocrat that runs the election. A later installation that watches this namespace too stands back.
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
                description: How many contenders are in the queue.
                format: int64
                type: integer
              participants:
                description: The first 100 contenders in queue order, foreign ones too.
                items:
                  properties:
                    id:
                      description: The contender's id. Control characters are escaped, and a long id is cut.
                      maxLength: 512
                      type: string
                    isLeader:
                      description: Whether this contender leads.
                      type: boolean
                    pod:
                      description: The contender's pod. Absent when it is foreign.
                      maxLength: 253
                      type: string
                  required:
                  - id
                  - isLeader
                  type: object
                maxItems: 100
                type: array
              path:
                description: The path as ZooKeeper sees it, with the ensemble's namespace.
                maxLength: 2048
                type: string
              pausedUntil:
                description: When the pause ends. Absent unless the election is paused until a time.
                format: date-time
                maxLength: 64
                type: string
              problems:
                description: Everything that is wrong now, worst first. Absent when nothing is.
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
                description: The step-down request now on the election, if it was refused. It stays refused until its annotations change.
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
                description: The latest token given to one of this election's pods. Every term has a larger one than the terms before it.
                format: int64
                type: integer
              turns:
                description: In mode Selector, when the next turn starts and how the last one ended.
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
                    description: When the next turn is due, by the schedule or the interval. It lies in the past while that turn cannot start.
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
                description: What spec.whenDisconnected comes to while it is unset, as of the last look at the queue.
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
