# Generated from crds/src by `UPDATE_CRDS=1 cargo test -p sakuin-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shardmaps.sakuin.dev
spec:
  group: sakuin.dev
  names:
    kind: ShardMap
    plural: shardmaps
    singular: shardmap
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.indexName
      name: Index
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.deleted
      name: Deleted
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Which pods hold an index's shard copies, and which copies are in sync. Only sakuin writes it.
        properties:
          spec:
            description: The identity of the index.
            properties:
              cluster:
                description: The SearchCluster whose volumes hold the index.
                type: string
              createdAt:
                description: When the index was created, in milliseconds since the Unix epoch.
                format: int64
                type: integer
              indexName:
                description: The name that clients use.
                type: string
            required:
            - cluster
            - createdAt
            - indexName
            type: object
          status:
            description: |-
              The routing table and replication state. Backup tools drop a status, and it is then rebuilt from
              the volumes.
            nullable: true
            properties:
              conditions:
                default: []
                description: |-
                  `Ready`: a SearchIndex owns the data and serves it. That object's status has the health of
                  the shards.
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
              counts:
                description: The last accepted shard and replica counts. A retained index comes back with these.
                nullable: true
                properties:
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
                - replicas
                - shards
                type: object
              deleted:
                default: false
                description: |-
                  Marks the index as deleted. The map stays as a tombstone until every pod has deleted its
                  copies.
                type: boolean
              dormant:
                description: |-
                  Present while the shard copies of a retained index are open, so that they can be moved off a
                  draining pod.
                nullable: true
                properties:
                  definition:
                    description: The newest settings and mappings found on any volume.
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
                  replicas:
                    description: The number of replicas that the index had.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - definition
                - replicas
                type: object
              purgeOrder:
                description: Present if deleting the SearchIndex also deletes the data.
                nullable: true
                properties:
                  mapUid:
                    description: The UID of the ShardMap that this applies to.
                    type: string
                  owner:
                    description: The name of the SearchIndex.
                    type: string
                  ownerUid:
                    description: The UID of the SearchIndex.
                    type: string
                required:
                - mapUid
                - owner
                - ownerUid
                type: object
              purged:
                description: The pods that have deleted their copies of the index.
                items:
                  description: A shard-server pod, and the volume that goes with it.
                  type: string
                type: array
              recovery:
                description: |-
                  Present while the map is being rebuilt from the pods' reports of their volumes. The index is
                  unavailable meanwhile.
                nullable: true
                properties:
                  definition:
                    description: The newest settings and mappings reported.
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
                  layout:
                    description: The newest shard layout reported.
                    nullable: true
                    properties:
                      generation:
                        description: The generation of their ids.
                        format: uint32
                        minimum: 0.0
                        type: integer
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
                        description: How many there are.
                        format: uint32
                        minimum: 0.0
                        type: integer
                    required:
                    - generation
                    - routing
                    - shards
                    type: object
                  reported:
                    default: []
                    description: The pods that have reported their volume's contents.
                    items:
                      description: A shard-server pod, and the volume that goes with it.
                      type: string
                    type: array
                  shards:
                    default: []
                    description: The newest reported state of each shard, of any layout.
                    items:
                      description: The placement and replication state of one shard.
                      properties:
                        assigned:
                          description: Where its copies belong, the preferred primary first. The operator writes this.
                          items:
                            description: A shard-server pod, and the volume that goes with it.
                            type: string
                          type: array
                        bytes:
                          default: 0
                          description: Roughly the size of one copy, or zero until its primary has reported it.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        decisions:
                          description: |-
                            Rises with each decision about the term, primary or in-sync copies, so that every decision
                            is a real write, even one that changes nothing else.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        forcedTerm:
                          default: 0
                          description: The last term that began with such a promotion, and so may lack acknowledged writes.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        id:
                          description: The shard's number, plus 10,000 for each reshard that was begun before it.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        inSync:
                          description: The copies that hold every acknowledged write, the primary among them.
                          items:
                            description: One copy of a shard.
                            properties:
                              id:
                                description: The random id written beside the copy's files.
                                type: string
                              pod:
                                description: The pod whose volume holds the copy.
                                type: string
                            required:
                            - id
                            - pod
                            type: object
                          type: array
                        primary:
                          description: The copy that orders writes in this term.
                          nullable: true
                          properties:
                            id:
                              description: The random id written beside the copy's files.
                              type: string
                            pod:
                              description: The pod whose volume holds the copy.
                              type: string
                          required:
                          - id
                          - pod
                          type: object
                        promoteStale:
                          description: |-
                            A manual override: this pod's copy becomes primary, though it is stale or empty. The
                            operator writes it, and that pod clears it.
                          nullable: true
                          type: string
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
                        term:
                          description: Rises with each new primary. At zero, the first assigned pod starts the shard empty.
                          format: uint64
                          minimum: 0.0
                          type: integer
                      required:
                      - assigned
                      - decisions
                      - id
                      - inSync
                      - range
                      - term
                      type: object
                    type: array
                type: object
              table:
                description: 'The routing table: each shard''s hash range, primary and in-sync copies.'
                nullable: true
                properties:
                  lastGeneration:
                    default: 0
                    description: The latest generation of shard ids that has been used.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  reshard:
                    description: The reshard in progress, with the target shards that will replace these.
                    nullable: true
                    properties:
                      failure:
                        description: Why the target shards can never catch up, and must be built again.
                        nullable: true
                        type: string
                      heirs:
                        description: The target shards, in the order of their ranges.
                        items:
                          description: 'A target shard: one of the new shards that a reshard builds.'
                          properties:
                            percent:
                              description: How much of it has been built.
                              format: uint8
                              maximum: 255.0
                              minimum: 0.0
                              type: integer
                            shard:
                              description: Its term is zero until its first pod has built it.
                              properties:
                                assigned:
                                  description: Where its copies belong, the preferred primary first. The operator writes this.
                                  items:
                                    description: A shard-server pod, and the volume that goes with it.
                                    type: string
                                  type: array
                                bytes:
                                  default: 0
                                  description: Roughly the size of one copy, or zero until its primary has reported it.
                                  format: uint64
                                  minimum: 0.0
                                  type: integer
                                decisions:
                                  description: |-
                                    Rises with each decision about the term, primary or in-sync copies, so that every decision
                                    is a real write, even one that changes nothing else.
                                  format: uint64
                                  minimum: 0.0
                                  type: integer
                                forcedTerm:
                                  default: 0
                                  description: The last term that began with such a promotion, and so may lack acknowledged writes.
                                  format: uint64
                                  minimum: 0.0
                                  type: integer
                                id:
                                  description: The shard's number, plus 10,000 for each reshard that was begun before it.
                                  format: uint32
                                  minimum: 0.0
                                  type: integer
                                inSync:
                                  description: The copies that hold every acknowledged write, the primary among them.
                                  items:
                                    description: One copy of a shard.
                                    properties:
                                      id:
                                        description: The random id written beside the copy's files.
                                        type: string
                                      pod:
                                        description: The pod whose volume holds the copy.
                                        type: string
                                    required:
                                    - id
                                    - pod
                                    type: object
                                  type: array
                                primary:
                                  description: The copy that orders writes in this term.
                                  nullable: true
                                  properties:
                                    id:
                                      description: The random id written beside the copy's files.
                                      type: string
                                    pod:
                                      description: The pod whose volume holds the copy.
                                      type: string
                                  required:
                                  - id
                                  - pod
                                  type: object
                                promoteStale:
                                  description: |-
                                    A manual override: this pod's copy becomes primary, though it is stale or empty. The
                                    operator writes it, and that pod clears it.
                                  nullable: true
                                  type: string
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
                                term:
                                  description: Rises with each new primary. At zero, the first assigned pod starts the shard empty.
                                  format: uint64
                                  minimum: 0.0
                                  type: integer
                              required:
                              - assigned
                              - decisions
                              - id
                              - inSync
                              - range
                              - term
                              type: object
                            waitingFor:
                              description: What keeps it from being built.
                              nullable: true
                              type: string
                          required:
                          - percent
                          - shard
                          type: object
                        type: array
                      routing:
                        description: How documents will be hashed.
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
                    required:
                    - heirs
                    - routing
                    type: object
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
                    description: The shards in the order of their ranges, which cover every slot.
                    items:
                      description: The placement and replication state of one shard.
                      properties:
                        assigned:
                          description: Where its copies belong, the preferred primary first. The operator writes this.
                          items:
                            description: A shard-server pod, and the volume that goes with it.
                            type: string
                          type: array
                        bytes:
                          default: 0
                          description: Roughly the size of one copy, or zero until its primary has reported it.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        decisions:
                          description: |-
                            Rises with each decision about the term, primary or in-sync copies, so that every decision
                            is a real write, even one that changes nothing else.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        forcedTerm:
                          default: 0
                          description: The last term that began with such a promotion, and so may lack acknowledged writes.
                          format: uint64
                          minimum: 0.0
                          type: integer
                        id:
                          description: The shard's number, plus 10,000 for each reshard that was begun before it.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        inSync:
                          description: The copies that hold every acknowledged write, the primary among them.
                          items:
                            description: One copy of a shard.
                            properties:
                              id:
                                description: The random id written beside the copy's files.
                                type: string
                              pod:
                                description: The pod whose volume holds the copy.
                                type: string
                            required:
                            - id
                            - pod
                            type: object
                          type: array
                        primary:
                          description: The copy that orders writes in this term.
                          nullable: true
                          properties:
                            id:
                              description: The random id written beside the copy's files.
                              type: string
                            pod:
                              description: The pod whose volume holds the copy.
                              type: string
                          required:
                          - id
                          - pod
                          type: object
                        promoteStale:
                          description: |-
                            A manual override: this pod's copy becomes primary, though it is stale or empty. The
                            operator writes it, and that pod clears it.
                          nullable: true
                          type: string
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
                        term:
                          description: Rises with each new primary. At zero, the first assigned pod starts the shard empty.
                          format: uint64
                          minimum: 0.0
                          type: integer
                      required:
                      - assigned
                      - decisions
                      - id
                      - inSync
                      - range
                      - term
                      type: object
                    type: array
                  switchAttempt:
                    default: 0
                    description: Numbers the attempts to switch to the target shards. Raising it aborts the attempt before.
                    format: uint64
                    minimum: 0.0
                    type: integer
                required:
                - routing
                - shards
                type: object
            type: object
        required:
        - spec
        title: ShardMap
        type: object
    served: true
    storage: true
    subresources:
      status: {}
