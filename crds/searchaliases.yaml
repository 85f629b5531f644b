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
        description: Another name for one or more indices, or a data stream. A change to it is atomic.
        properties:
          spec:
            default: {}
            description: What the alias points to.
            properties:
              aliasName:
                description: The name that clients use, where it is not the object's name.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              cluster:
                description: The SearchCluster that has the alias. By default, every one in the namespace has it.
                nullable: true
                type: string
              dataStream:
                description: 'Makes it a data stream. That has no members here: its indices come from its template.'
                nullable: true
                properties:
                  allowCustomRouting:
                    description: Whether writes may give a routing value.
                    nullable: true
                    type: boolean
                  hidden:
                    description: Whether wildcards pass over the stream.
                    nullable: true
                    type: boolean
                  timestampField:
                    description: The date that every document must have. The default is `@timestamp`.
                    nullable: true
                    type: string
                type: object
              members:
                default: []
                description: The indices or data streams that it points to. One that does not exist is passed over.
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
                      description: Whether wildcards pass over the alias.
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
                        description: The most replicas from then on.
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
              Whether a manifest's alias can be used, and a report on a data stream. Each index knows its own
              place in the stream, so nothing is lost with this.
            nullable: true
            properties:
              accepted:
                description: The spec that was last accepted. It stays in force while a later one is refused.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              checkedAgainst:
                description: A digest of the other objects that the spec was last checked against.
                type: string
              conditions:
                default: []
                description: |-
                  `Accepted`: the spec is in force. `Ready`: the alias leads to an index, or the stream takes
                  writes and nothing keeps it from rolling over.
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
              indices:
                default: []
                description: The stream's indices, the oldest first.
                items:
                  type: string
                type: array
              upcoming:
                default: []
                description: The next few things that will happen to them, the soonest first.
                items:
                  description: What will happen to an index next.
                  properties:
                    action:
                      description: |-
                        `Rollover`, `ReadOnly`, `Merge`, `ReduceReplicas`, `Delete`, or `Wait` if something is in
                        the way.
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
                description: The index that takes the writes.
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
