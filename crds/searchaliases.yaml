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
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Another name for one or more indices. A change to its members is atomic.
        properties:
          spec:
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
              members:
                default: []
                description: The indices that it points to. One that does not exist is passed over.
                items:
                  description: One index of an alias.
                  properties:
                    filter:
                      description: A query. Searches of the alias see only the documents that match it.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    index:
                      description: The name of the index.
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
            type: object
        required:
        - spec
        title: SearchAlias
        type: object
    served: true
    storage: true
