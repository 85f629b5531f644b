# Generated from crds/src by `UPDATE_CRDS=1 cargo test -p sakuin-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchaliases.sakuin.dev
spec:
  group: sakuin.dev
  names:
    categories:
    - sakuin
    kind: SearchAlias
    plural: searchaliases
    singular: searchalias
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.aliasName
      name: Alias
      type: string
    - jsonPath: .spec.members[*].index
      name: Indices
      type: string
    - jsonPath: .status.writeIndex
      name: Write index
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Spec
      type: string
    - jsonPath: .status.upcoming[0].action
      name: Next
      type: string
    - jsonPath: .status.upcoming[0].at
      name: At
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An alias for one or more indices, or a data stream. A change to it is atomic.
        properties:
          spec:
            default: {}
            description: What the alias points to.
            properties:
              aliasName:
                description: The alias name that clients use. By default, the object's name.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              cluster:
                description: The SearchCluster that the alias belongs to. By default, all those in the namespace.
                nullable: true
                type: string
              dataStream:
                description: 'Makes it a data stream. A stream lists no members: its indices come from its template.'
                nullable: true
                properties:
                  allowCustomRouting:
                    description: Whether writes may give a routing value.
                    nullable: true
                    type: boolean
                  hidden:
                    description: Whether wildcards skip the stream.
                    nullable: true
                    type: boolean
                  timestampField:
                    description: The date that every document must have. The default is `@timestamp`.
                    nullable: true
                    type: string
                type: object
              members:
                default: []
                description: The indices or data streams that it points to. One that does not exist is ignored.
                items:
                  description: One index of an alias.
                  properties:
                    filter:
                      default: {}
                      description: A query. Searches of the alias see only the documents that match it.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    index:
                      description: The name of the index or data stream.
                      type: string
                    indexRouting:
                      description: The routing value of writes and gets through the alias.
                      nullable: true
                      type: string
                    isHidden:
                      description: Whether wildcards skip the alias.
                      nullable: true
                      type: boolean
                    isWriteIndex:
                      description: Whether writes to the alias go to this index. By default they do if it is the only member.
                      nullable: true
                      type: boolean
                    searchRouting:
                      description: The routing values of searches of the alias, separated by commas.
                      nullable: true
                      type: string
                    uuid:
                      description: If set, a later index of the same name is not a member.
                      nullable: true
                      type: string
                  required:
                  - index
                  type: object
                type: array
              retention:
                description: A data stream's own retention, in place of its template's.
                nullable: true
                properties:
                  deleteAfter:
                    description: When the index is deleted, with its data.
                    nullable: true
                    type: string
                  mergeAfter:
                    description: When each shard is merged into one segment.
                    nullable: true
                    type: string
                  reduceReplicas:
                    description: When the index drops to fewer replicas.
                    nullable: true
                    properties:
                      after:
                        description: The age.
                        type: string
                      to:
                        description: The maximum number of replicas from then on.
                        format: uint32
                        minimum: 0.0
                        type: integer
                    required:
                    - after
                    - to
                    type: object
                type: object
            type: object
          status:
            description: |-
              Whether the alias is valid and usable, and the state of a data stream. It can be rebuilt,
              because each backing index records its own stream and generation.
            nullable: true
            properties:
              accepted:
                description: The spec that was last accepted. It stays in effect while a later one is refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              checkedAgainst:
                description: A digest of the other objects that the spec was last checked against.
                type: string
              conditions:
                default: []
                description: |-
                  `Accepted`: the spec is valid and in effect. `Ready`: the alias points to an existing index,
                  or the data stream takes writes and nothing blocks its rollover.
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
              indices:
                default: []
                description: The data stream's backing indices, the oldest first.
                items:
                  type: string
                type: array
              upcoming:
                default: []
                description: The next few rollover and retention actions on those indices, the soonest first.
                items:
                  description: What will happen to an index next.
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
                type: array
              writeIndex:
                description: The data stream's write index.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: SearchAlias
        type: object
    served: true
    storage: true
    subresources:
      status: {}
