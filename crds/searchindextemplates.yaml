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
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Settings, mappings and aliases for the indices that clients create.
        properties:
          spec:
            description: Which indices the template is for, and what it gives them.
            properties:
              cluster:
                description: The SearchCluster that has the template. By default, every one in the namespace has it.
                nullable: true
                type: string
              composedOf:
                description: Component templates that are applied first, in this order.
                items:
                  type: string
                type: array
              index:
                default: {}
                description: What the index starts with.
                properties:
                  aliases:
                    additionalProperties:
                      description: How an alias points to an index.
                      properties:
                        filter:
                          description: A query. Searches of the alias see only the documents that match it.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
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
                      type: object
                    description: The aliases that the index joins. `{index}` in a name stands for the index's own.
                    type: object
                  mappings:
                    description: Elasticsearch's mappings.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  settings:
                    description: Elasticsearch's index settings, `number_of_shards` and `number_of_replicas` among them.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              meta:
                description: Notes for its owner's use.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              patterns:
                description: The index names that it is for. `*` stands for any run of characters.
                items:
                  type: string
                type: array
              priority:
                description: Of the templates that match a name, the highest wins. The default is 0.
                format: int64
                nullable: true
                type: integer
              templateName:
                description: The name that clients use, where it is not the object's name.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              type:
                default: Index
                description: |-
                  `Index`: of those that match a name, only the best applies. `Component`: a part that others
                  are composed of. `Legacy`: where no `Index` template matches, all that do are merged.
                enum:
                - Index
                - Component
                - Legacy
                type: string
              version:
                description: A number for its owner's use.
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: SearchIndexTemplate
        type: object
    served: true
    storage: true
