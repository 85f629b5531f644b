# Generated from crds/src by `UPDATE_CRDS=1 cargo test -p sakuin-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchclusters.sakuin.dev
spec:
  group: sakuin.dev
  names:
    categories:
    - sakuin
    kind: SearchCluster
    plural: searchclusters
    singular: searchcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.pods
      name: Pods
      type: integer
    - jsonPath: .status.readyPods
      name: Ready
      type: integer
    - jsonPath: .status.clusterVersion
      name: Version
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Spec
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A pool of shard-server pods behind a Service of the same name.
        properties:
          spec:
            default: {}
            description: What the pool should be.
            properties:
              backups:
                description: The directory and the S3 service that repositories may use.
                nullable: true
                properties:
                  claimName:
                    description: A ReadWriteMany claim for `fs` repositories. Every pod mounts it at `/backups`.
                    nullable: true
                    type: string
                  s3:
                    description: The service that holds the buckets of `s3` repositories.
                    nullable: true
                    properties:
                      ambientCredentials:
                        default: false
                        description: Without such a Secret, use the pod's web identity, or ask the machine's metadata service.
                        type: boolean
                      endpoint:
                        description: Its URL. By default, Amazon's for the region.
                        nullable: true
                        type: string
                      region:
                        description: The region. The default is `us-east-1`.
                        nullable: true
                        type: string
                      secretName:
                        description: A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and perhaps `AWS_SESSION_TOKEN`.
                        nullable: true
                        type: string
                    type: object
                type: object
              copyMiBPerSecond:
                default: 100
                description: How fast each pod may receive copies that are rebuilt, moved or resharded. 0 means no limit.
                format: uint32
                minimum: 0.0
                type: integer
              excludePods:
                default: []
                description: Pods to move every copy off. They go on running.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
              image:
                description: The image of the pods. By default, the operator's own.
                nullable: true
                type: string
              imagePullPolicy:
                default: IfNotPresent
                description: When the image is pulled.
                enum:
                - Always
                - IfNotPresent
                - Never
                type: string
              imagePullSecrets:
                default: []
                description: The names of Secrets to pull the image with.
                items:
                  type: string
                type: array
              limits:
                default: {}
                description: 'Each pod''s limits by their settings, as in `search.max_buckets: 100000`.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              maxClusterVersion:
                description: The cluster version is not raised past this, so that an upgrade can be rolled back.
                format: uint32
                minimum: 1.0
                nullable: true
                type: integer
              paused:
                default: false
                description: Stops moves, reshards, restarts, scale-in and retention. Failover goes on.
                type: boolean
              podTemplate:
                default: {}
                description: |-
                  A partial pod template that is merged over the operator's, for labels, tolerations, a node
                  selector and the like. Lists of named items, such as containers, merge by name.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              pods:
                default:
                  min: 1
                description: The bounds within which the operator sizes the pool.
                properties:
                  max:
                    description: The pool does not grow past this many pods.
                    format: uint32
                    maximum: 1000.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  min:
                    default: 1
                    description: The pool has at least this many pods, and one more than any index has replicas.
                    format: uint32
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: max must not be below min
                  rule: '!has(self.max) || self.max >= self.min'
              rebuildAfterSeconds:
                default: 300
                description: How long a pod may stay away before its copies are rebuilt on other pods.
                format: uint32
                minimum: 0.0
                type: integer
              resources:
                default: {}
                description: |-
                  The requests and limits of each pod's container. By default it requests 100m of CPU, and 1Gi
                  of memory with an equal limit. A memory limit alone is the request too. A memory request alone
                  is the limit too, if it is above 1Gi.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              security:
                default:
                  tls: true
                  authentication: true
                  userSecrets: []
                  extraNames: []
                  certificateSeconds: 7776000
                  caGeneration: 0
                  caOverlapSeconds: 2592000
                description: Who may connect.
                properties:
                  authentication:
                    default: true
                    description: Whether requests need credentials. The password of `admin` is in the Secret `NAME-admin`.
                    type: boolean
                  caGeneration:
                    default: 0
                    description: Raising this replaces the certificate authority.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  caOverlapSeconds:
                    default: 2592000
                    description: How long after that the old authority is trusted too.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  certificateSeconds:
                    default: 7776000
                    description: How long a certificate lasts. It is renewed after two thirds of that.
                    format: uint32
                    minimum: 10.0
                    type: integer
                  extraNames:
                    default: []
                    description: More DNS names and IP addresses for the operator's certificate.
                    items:
                      type: string
                    type: array
                  peerTlsSecret:
                    description: |-
                      A Secret with `tls.crt`, `tls.key` and `ca.crt` to use between pods, in place of the
                      operator's. Its certificate must be for servers and clients, and name `NAME.NAMESPACE.svc`.
                    nullable: true
                    type: string
                  tls:
                    default: true
                    description: TLS for clients, and mutual TLS between pods. The authority is in the Secret `NAME-ca`.
                    type: boolean
                  tlsSecret:
                    description: A Secret with `tls.crt` and `tls.key` to show to clients, in place of the operator's.
                    nullable: true
                    type: string
                  userSecrets:
                    default: []
                    description: Secrets besides `NAME-users` in which each key is a user or an API key.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-validations:
                - message: 'tls cannot be changed: delete the SearchCluster, which keeps its data, and apply it again'
                  rule: self.tls == oldSelf.tls
              service:
                description: The Service that clients connect to.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    default: {}
                    description: Its annotations, such as those that configure a load balancer.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a key must be a name of at most 63 characters, with an optional DNS prefix and a slash
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  type:
                    description: By default, `ClusterIP`.
                    nullable: true
                    pattern: ^(ClusterIP|NodePort|LoadBalancer)$
                    type: string
                type: object
              serviceAccount:
                description: The pods' ServiceAccount, `NAME-shard-server`.
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      nullable: true
                      type: string
                    default: {}
                    description: Its annotations, such as those of a workload identity. A change restarts the pods.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: a key must be a name of at most 63 characters, with an optional DNS prefix and a slash
                      rule: self.all(key, key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                type: object
              settings:
                default: {}
                description: Cluster settings, which REST then cannot change.
                properties:
                  action.destructive_requires_name:
                    description: Whether wildcards are refused in deleting, closing, opening and blocking. By default they are.
                    nullable: true
                    type: boolean
                type: object
              shardSizeMiB:
                description: |-
                  The size of shard that advice and `shards: auto` aim for: by default 20480, and never more
                  than a fifth of `storage.size`.
                format: uint32
                minimum: 1.0
                nullable: true
                type: integer
              storage:
                default:
                  size: 10Gi
                description: The volume of each pod.
                properties:
                  className:
                    description: The storage class. By default, the Kubernetes cluster's default.
                    maxLength: 253
                    nullable: true
                    type: string
                  size:
                    default: 10Gi
                    description: The size to claim, such as `10Gi`. It can be raised.
                    maxLength: 24
                    pattern: ^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: volumes cannot shrink
                  rule: '!quantity(self.size).isLessThan(quantity(oldSelf.size))'
                - message: className cannot be changed
                  rule: has(self.className) == has(oldSelf.className) && (!has(self.className) || self.className == oldSelf.className)
            type: object
          status:
            description: What the pool is.
            nullable: true
            properties:
              acceptance:
                description: The spec that is in force, and why a later one is not.
                nullable: true
                properties:
                  failures:
                    additionalProperties:
                      type: string
                    description: What is failing now, by the reason that the condition gives.
                    type: object
                  generation:
                    default: 0
                    description: The generation of the spec that was last accepted.
                    format: int64
                    type: integer
                  refusal:
                    description: Why a later spec was refused.
                    nullable: true
                    properties:
                      generation:
                        description: The generation of the spec.
                        format: int64
                        type: integer
                      message:
                        description: What is wrong with it.
                        type: string
                    required:
                    - generation
                    - message
                    type: object
                  spec:
                    default: ''
                    description: That spec, as JSON text.
                    type: string
                type: object
              advice:
                default: []
                description: Edits worth making, those observations among them.
                items:
                  description: One suggestion.
                  properties:
                    edit:
                      description: What to change.
                      type: string
                    index:
                      description: The index that it concerns, if any.
                      nullable: true
                      type: string
                    kind:
                      description: What is amiss.
                      enum:
                      - IdlePods
                      - HotShard
                      - DeepPaging
                      - ShardsTooLarge
                      - TooManyShards
                      - TooManyReplicas
                      - OldAnalysis
                      type: string
                    reason:
                      description: What was measured.
                      type: string
                  required:
                  - edit
                  - kind
                  - reason
                  type: object
                type: array
              appliedGeneration:
                default: 0
                description: The generation of the spec that the StatefulSet was last made from.
                format: int64
                type: integer
              blocking:
                default: []
                description: The pods on a node that could take a pod with a lower number, which has none.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
              clusterUid:
                default: ''
                description: The UID of the object that this status was written for. A restored copy has another.
                type: string
              clusterVersion:
                description: What every pod can read. No pod writes or sends anything later. It never goes down.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              conditions:
                default: []
                description: |-
                  `Accepted`: the spec is in force, and its objects have been made.
                  `Ready`: the pool takes requests and new indices. `Scaled`: no pod is being added or emptied.
                  `UpToDate`: every pod runs the spec. `Storage`: every volume is there, at the spec's size, and has room.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this was decided on.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: '`True` or `False`.'
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - observedGeneration
                  - reason
                  - status
                  - type
                  type: object
                type: array
              disruptionAllowed:
                default: false
                description: Whether every shard could spare any one pod now. The disruption budget follows this.
                type: boolean
              draining:
                default: []
                description: The pods that are being emptied, because they are excluded or the pool is to shrink.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
              emptied:
                default: []
                description: Those of them that have said that their volumes hold nothing.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
              evictable:
                default: []
                description: Pods that could all go now, and so are left out of the budget.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
              lostVolumes:
                default: []
                description: The pods whose volumes are tied to a node that no longer exists, or that another pod has.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
              observations:
                default: []
                description: What the pods have noticed in the requests that they serve.
                items:
                  description: One suggestion.
                  properties:
                    edit:
                      description: What to change.
                      type: string
                    index:
                      description: The index that it concerns, if any.
                      nullable: true
                      type: string
                    kind:
                      description: What is amiss.
                      enum:
                      - IdlePods
                      - HotShard
                      - DeepPaging
                      - ShardsTooLarge
                      - TooManyShards
                      - TooManyReplicas
                      - OldAnalysis
                      type: string
                    reason:
                      description: What was measured.
                      type: string
                  required:
                  - edit
                  - kind
                  - reason
                  type: object
                type: array
              operatorImage:
                description: The image of the operator that made it. An upgrade can change that and not the spec.
                type: string
              podVersions:
                additionalProperties:
                  description: What a pod's release supports.
                  properties:
                    newest:
                      description: The highest.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    oldest:
                      description: The lowest cluster version that it can speak.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    uid:
                      description: The UID of the pod that said so.
                      type: string
                  required:
                  - newest
                  - oldest
                  - uid
                  type: object
                default: {}
                description: The cluster versions that each pod has said it supports.
                type: object
              pods:
                default: 0
                description: How many pods the pool should have.
                format: uint32
                minimum: 0.0
                type: integer
              readyPods:
                default: 0
                description: How many pods are ready.
                format: uint32
                minimum: 0.0
                type: integer
              released:
                default: []
                description: The pods whose claims may be deleted.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
              requestedPods:
                default: 0
                description: How many the StatefulSet has been asked for. It rises by one as each new pod gets a node.
                format: uint32
                minimum: 0.0
                type: integer
              resizeRefusal:
                description: Why some claim could not be given the size in the spec.
                nullable: true
                type: string
              restart:
                description: The one pod that is next to be restarted. It is evicted once it is `evictable`.
                nullable: true
                properties:
                  pod:
                    description: Its name.
                    type: string
                  uid:
                    description: Its UID, which its successor will not have.
                    type: string
                required:
                - pod
                - uid
                type: object
              restartTogether:
                description: Pods that are restarted at once, because their release cannot talk to the spec's.
                items:
                  description: A pod that is to be replaced.
                  properties:
                    pod:
                      description: Its name.
                      type: string
                    uid:
                      description: Its UID, which its successor will not have.
                      type: string
                  required:
                  - pod
                  - uid
                  type: object
                type: array
              retainedIndices:
                default: []
                description: Indices whose data is kept without a `SearchIndex`. Applying one brings the index back.
                items:
                  description: Data that no `SearchIndex` declares.
                  properties:
                    bytes:
                      description: Roughly what all its copies take.
                      format: uint64
                      minimum: 0.0
                      type: integer
                    counts:
                      description: The `shards` and `replicas` that it had. A manifest with other numbers changes it to match.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: The index's name.
                      type: string
                    purge:
                      description: The command that deletes it for good.
                      type: string
                  required:
                  - bytes
                  - name
                  - purge
                  type: object
                type: array
              revision:
                default: ''
                description: A digest of the template that pods should be made from.
                type: string
              selector:
                default: ''
                description: The label selector of the pods, for an autoscaler.
                type: string
              settings:
                default:
                  version: 0
                  persistent: {}
                  transient: {}
                description: The cluster settings that were made through REST.
                properties:
                  persistent:
                    default: {}
                    description: They stay until they are reset.
                    properties:
                      action.destructive_requires_name:
                        description: Whether wildcards are refused in deleting, closing, opening and blocking. By default they are.
                        nullable: true
                        type: boolean
                    type: object
                  transient:
                    default: {}
                    description: They outrank the persistent ones, and go when every pod has stopped.
                    properties:
                      action.destructive_requires_name:
                        description: Whether wildcards are refused in deleting, closing, opening and blocking. By default they are.
                        nullable: true
                        type: boolean
                    type: object
                  version:
                    default: 0
                    description: Rises with each such request that changes something.
                    format: uint64
                    minimum: 0.0
                    type: integer
                type: object
              space:
                additionalProperties:
                  description: What a pod has reported of its volume.
                  properties:
                    capacity:
                      description: The bytes of copies that it could hold before it refuses writes, with those that it has.
                      format: uint64
                      minimum: 0.0
                      type: integer
                    size:
                      description: The size of the file system, in bytes.
                      format: uint64
                      minimum: 0.0
                      type: integer
                  required:
                  - capacity
                  - size
                  type: object
                default: {}
                description: What each pod has reported of its volume.
                type: object
              survey:
                default:
                  round: 0
                  reported: []
                  complete: false
                description: The search of the volumes for indices that have no `ShardMap`.
                properties:
                  complete:
                    default: false
                    description: 'Whether all had reported. No index is created before that: its name may be on a disk.'
                    type: boolean
                  reported:
                    default: []
                    description: The volumes that have reported in this round.
                    items:
                      description: A shard-server pod, and the volume that goes with it.
                      type: string
                    type: array
                  round:
                    default: 0
                    description: Rises when a `ShardMap` is lost, and the volumes must be searched again.
                    format: uint64
                    minimum: 0.0
                    type: integer
                type: object
              volumes:
                default: []
                description: The pods that have run, and so whose volumes may hold data.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
            type: object
        required:
        - spec
        title: SearchCluster
        type: object
        x-kubernetes-validations:
        - message: the name must be a DNS label of at most 45 characters that starts with a letter
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,43}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.pods.min
        statusReplicasPath: .status.pods
      status: {}
