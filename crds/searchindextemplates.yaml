# Generated from crds/src by `UPDATE_CRDS=1 cargo test -p sakuin-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchindextemplates.sakuin.dev
spec:
  group: sakuin.dev
  names:
    categories:
    - sakuin
    kind: SearchIndexTemplate
    plural: searchindextemplates
    singular: searchindextemplate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.patterns
      name: Patterns
      type: string
    - jsonPath: .spec.priority
      name: Priority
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
        description: The settings, mappings, aliases, rollover and retention of new indices whose names match.
        properties:
          spec:
            default: {}
            description: Which indices the template applies to, and their settings, mappings, aliases and lifecycle.
            properties:
              allowAutoCreate:
                description: Whether a write may create an index or stream from it. By default it may.
                nullable: true
                type: boolean
              cluster:
                description: The SearchCluster that the template belongs to. By default, all those in the namespace.
                nullable: true
                type: string
              composedOf:
                default: []
                description: Component templates that are applied first, in this order.
                items:
                  type: string
                type: array
              dataStream:
                description: Makes each name that matches a data stream, and not an index.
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
              deprecated:
                description: A flag for its owner's use.
                nullable: true
                type: boolean
              index:
                default: {}
                description: What the index starts with.
                properties:
                  aliases:
                    additionalProperties:
                      default: {}
                      description: How an alias points to an index.
                      properties:
                        filter:
                          default: {}
                          description: A query. Searches of the alias see only the documents that match it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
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
                      type: object
                    default: {}
                    description: The aliases that the index joins. `{index}` in a name stands for the index's own.
                    type: object
                  mappings:
                    default: {}
                    description: Elasticsearch's mappings.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  settings:
                    default: {}
                    description: Elasticsearch's index settings, `number_of_shards` and `number_of_replicas` among them.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              meta:
                default: {}
                description: Notes for its owner's use.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              optionalComponents:
                default: []
                description: Those of `composedOf` that need not exist.
                items:
                  type: string
                type: array
              patterns:
                default: []
                description: The index names that it is for. `*` stands for any run of characters.
                items:
                  type: string
                type: array
              phases:
                default: {}
                description: A `Policy`'s phases, as in Elasticsearch's index lifecycle management.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: Of the templates that match a name, the highest wins. The default is 0.
                format: int64
                nullable: true
                type: integer
              retention:
                description: What becomes of the indices that this template made, as they age.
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
              rollover:
                description: When a data stream rolls over to a new index.
                nullable: true
                properties:
                  every:
                    description: The start of the next calendar day, ISO week or month.
                    nullable: true
                    pattern: ^(Day|Week|Month)$
                    type: string
                  maxAge:
                    description: The time since the index was created, such as `7d`. An empty index waits.
                    nullable: true
                    type: string
                  maxDocs:
                    description: The number of documents in the index.
                    format: uint64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxShardDocs:
                    description: The documents of its largest shard.
                    format: uint64
                    minimum: 0.0
                    nullable: true
                    type: integer
                  maxShardSize:
                    description: The size of its largest shard.
                    nullable: true
                    type: string
                  maxSize:
                    description: The size of its primaries together, such as `50gb`.
                    nullable: true
                    type: string
                  timeZone:
                    description: The zone of that calendar, and of the dates in names, such as `Asia/Tokyo`. UTC by default.
                    nullable: true
                    type: string
                type: object
              templateName:
                description: The template name that clients use. By default, the object's name.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              type:
                default: Index
                description: |-
                  `Index`: a composable index template; of those that match a name, only the one with the
                  highest priority applies. `Component`: a component template, for use in `composedOf`.
                  `Legacy`: a legacy template; if no `Index` template matches, all matching ones are merged.
                  `Policy`: a lifecycle (ILM) policy, for the indices whose `index.lifecycle.name` names it.
                enum:
                - Index
                - Component
                - Legacy
                - Policy
                type: string
              version:
                description: A number for its owner's use.
                format: int64
                nullable: true
                type: integer
            type: object
          status:
            description: |-
              Whether a template declared in a manifest is valid. One that is created through REST is
              validated during that request instead.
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
                description: '`Accepted`: the template would give a valid index, and its rollover and retention are valid.'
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
            type: object
        required:
        - spec
        title: SearchIndexTemplate
        type: object
    served: true
    storage: true
    subresources:
      status: {}
