# Generated from crds/src by `UPDATE_CRDS=1 cargo test -p sakuin-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchindices.sakuin.dev
spec:
  group: sakuin.dev
  names:
    categories:
    - sakuin
    kind: SearchIndex
    plural: searchindices
    singular: searchindex
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.indexName
      name: Index
      priority: 1
      type: string
    - jsonPath: .status.cluster
      name: Cluster
      type: string
    - jsonPath: .status.shards
      name: Shards
      type: integer
    - jsonPath: .status.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.health
      name: Health
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Spec
      type: string
    - jsonPath: .status.next.action
      name: Next
      type: string
    - jsonPath: .status.next.at
      name: At
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An index in a SearchCluster of the same namespace.
        properties:
          spec:
            default: {}
            description: The desired state of the index.
            properties:
              cluster:
                description: The SearchCluster that holds the index. Optional while the namespace has only one.
                nullable: true
                type: string
              deletionPolicy:
                default: Retain
                description: |-
                  What happens to the data when this object is deleted. `Retain` keeps it, and applying the
                  object again brings the index back. `Delete` deletes it permanently.
                enum:
                - Retain
                - Delete
                type: string
              indexName:
                description: |-
                  The index name that clients use. By default, the object's name. Set it if the index name is
                  not a valid Kubernetes name.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              mappings:
                default: {}
                description: |-
                  Elasticsearch mappings. They are merged into the index's current mappings, so no field is
                  ever removed.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              replicas:
                default: 1
                description: The number of replicas of each shard, not counting its primary.
                format: uint32
                maximum: 999.0
                minimum: 0.0
                type: integer
              restoreFrom:
                description: |-
                  Restores a new index from a snapshot, which must have as many shards as this spec. It has no
                  effect on an index that exists, or whose data was retained.
                nullable: true
                properties:
                  ignoreSettings:
                    default: []
                    description: Settings of the saved index to leave out. Wildcards are allowed.
                    items:
                      type: string
                    type: array
                  index:
                    description: The index's name in the snapshot. By default, its own.
                    nullable: true
                    type: string
                  repository:
                    description: The repository, by the name that clients use.
                    type: string
                  snapshot:
                    description: The snapshot's name there.
                    type: string
                required:
                - repository
                - snapshot
                type: object
              settings:
                default: {}
                description: Elasticsearch index settings, except the numbers of shards and replicas.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              shards:
                default: 1
                description: |-
                  The number of shards, from 1 to 1024. Changing it reshards the index, and is allowed at any
                  time. With `auto`, it follows the index's size and the cluster's `shardSizeMiB`.
                nullable: true
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be from 1 to 1024, or auto
                  rule: 'type(self) == string ? self == ''auto'' : self >= 1 && self <= 1024'
            type: object
          status:
            description: The observed state of the index.
            nullable: true
            properties:
              accepted:
                description: |-
                  The settings and mappings that the pods use: those of the spec, plus dynamically mapped
                  fields and changes made through REST.
                nullable: true
                properties:
                  closed:
                    default: false
                    description: A closed index keeps its data, and takes no reads or writes.
                    type: boolean
                  mappings:
                    description: The mappings, as JSON text. If that is long, it is `gzip:` and its compressed form in base64.
                    type: string
                  settings:
                    description: |-
                      Flat settings, such as `index.refresh_interval`, as JSON text. The numbers of shards and
                      replicas are not among them.
                    type: string
                  version:
                    description: Rises with every change.
                    format: uint64
                    minimum: 0.0
                    type: integer
                required:
                - mappings
                - settings
                - version
                type: object
              cluster:
                description: The cluster that the index is bound to.
                nullable: true
                type: string
              conditions:
                default: []
                description: |-
                  `Accepted`: the spec is valid and in effect. `Ready`: every shard takes writes, or serves
                  searches if the index is meant to be read-only. `Replicated`: every shard copy is in sync.
                  `Sharded`: the index has the desired number of shards; during a reshard, the message gives
                  the progress. `Restored`: the snapshot in `restoreFrom` has been restored.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: The reason in full, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition was computed from.
                      format: int64
                      type: integer
                    reason:
                      description: The reason for the status, as one CamelCase word.
                      type: string
                    status:
                      description: '`True` or `False`.'
                      type: string
                    type:
                      description: The condition's type, such as `Ready`.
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
              declaredSettings:
                default: []
                description: The names of the settings that the accepted spec declares.
                items:
                  type: string
                type: array
              expandedReplicas:
                description: The replica count that `auto_expand_replicas` chose. It overrides `spec.replicas`.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              health:
                description: Green if every shard copy is available, yellow if every shard is, and otherwise red.
                enum:
                - red
                - yellow
                - green
                - null
                nullable: true
                type: string
              inForce:
                description: |-
                  The other fields of the last accepted spec. They stay in effect while a later spec is
                  refused.
                nullable: true
                properties:
                  declared:
                    description: Whether the spec came from a manifest, and not from a REST call.
                    type: boolean
                  deletionPolicy:
                    description: The accepted `deletionPolicy`.
                    enum:
                    - Retain
                    - Delete
                    type: string
                  indexName:
                    description: The name that clients use.
                    type: string
                  replicas:
                    description: The number of replicas of each shard, not counting its primary.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  shards:
                    description: The number of shards, or `auto`.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be from 1 to 1024, or auto
                      rule: 'type(self) == string ? self == ''auto'' : self >= 1 && self <= 1024'
                required:
                - declared
                - deletionPolicy
                - indexName
                - replicas
                - shards
                type: object
              next:
                description: The next rollover or retention action.
                nullable: true
                properties:
                  action:
                    description: |-
                      `Rollover`, `ReadOnly`, `Merge`, `ReduceReplicas`, `Delete`, or `Wait` if something blocks
                      the next step.
                    type: string
                  at:
                    description: When, if time decides it.
                    nullable: true
                    type: string
                  message:
                    description: The details.
                    type: string
                required:
                - action
                - message
                type: object
              replicas:
                default: 0
                description: The replica count that shard placement last used.
                format: uint32
                minimum: 0.0
                type: integer
              restore:
                description: The index's metadata as read from the snapshot in `restoreFrom`, until the index exists.
                nullable: true
                properties:
                  definition:
                    description: The settings and mappings to start with.
                    nullable: true
                    properties:
                      closed:
                        default: false
                        description: A closed index keeps its data, and takes no reads or writes.
                        type: boolean
                      mappings:
                        description: The mappings, as JSON text. If that is long, it is `gzip:` and its compressed form in base64.
                        type: string
                      settings:
                        description: |-
                          Flat settings, such as `index.refresh_interval`, as JSON text. The numbers of shards and
                          replicas are not among them.
                        type: string
                      version:
                        description: Rises with every change.
                        format: uint64
                        minimum: 0.0
                        type: integer
                    required:
                    - mappings
                    - settings
                    - version
                    type: object
                  generation:
                    default: 0
                    description: The generation of the spec that it was read for.
                    format: int64
                    type: integer
                  layout:
                    description: The shards to start with.
                    nullable: true
                    properties:
                      routing:
                        description: How documents are hashed.
                        properties:
                          epoch:
                            description: Rises whenever the slots are divided anew.
                            format: uint64
                            minimum: 0.0
                            type: integer
                          partitionSize:
                            description: How many neighbouring slots the documents with one routing value spread over.
                            format: uint32
                            minimum: 0.0
                            type: integer
                          slots:
                            description: The number of hash slots. A reshard keeps it, unless it is below the number of shards.
                            format: uint32
                            minimum: 0.0
                            type: integer
                        required:
                        - epoch
                        - partitionSize
                        - slots
                        type: object
                      shards:
                        description: The shards in the order of their ranges.
                        items:
                          properties:
                            id:
                              description: The shard's number.
                              format: uint32
                              minimum: 0.0
                              type: integer
                            range:
                              description: The hash slots of its documents.
                              properties:
                                end:
                                  description: One past the last slot.
                                  format: uint32
                                  minimum: 0.0
                                  type: integer
                                start:
                                  description: The first slot.
                                  format: uint32
                                  minimum: 0.0
                                  type: integer
                              required:
                              - end
                              - start
                              type: object
                          required:
                          - id
                          - range
                          type: object
                        type: array
                    required:
                    - routing
                    - shards
                    type: object
                  problem:
                    description: Why the index cannot be restored.
                    nullable: true
                    type: string
                type: object
              shards:
                default: 0
                description: The current number of shards.
                format: uint32
                minimum: 0.0
                type: integer
              size:
                description: The index's size when it last crossed a rollover threshold. It is not kept up to date.
                nullable: true
                properties:
                  bytes:
                    default: 0
                    description: Bytes in segments.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  docs:
                    default: 0
                    description: Searchable documents.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  shardBytes:
                    default: 0
                    description: The most bytes in one shard.
                    format: uint64
                    minimum: 0.0
                    type: integer
                  shardDocs:
                    default: 0
                    description: The most documents in one shard.
                    format: uint64
                    minimum: 0.0
                    type: integer
                type: object
              specDigest:
                default: ''
                description: A digest of the settings and mappings of the last accepted spec.
                type: string
              uuid:
                description: The index's UUID, which is also the name of its ShardMap.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: SearchIndex
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
