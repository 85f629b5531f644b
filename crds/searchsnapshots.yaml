# Generated from crds/src by `UPDATE_CRDS=1 cargo test -p sakuin-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchsnapshots.sakuin.dev
spec:
  group: sakuin.dev
  names:
    categories:
    - sakuin
    kind: SearchSnapshot
    plural: searchsnapshots
    singular: searchsnapshot
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repository
      name: Repository
      type: string
    - jsonPath: .spec.snapshotName
      name: Snapshot
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.shards
      name: Shards
      type: integer
    - jsonPath: .status.shardsDone
      name: Done
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One snapshot, taken once. Deleting the object leaves it in the repository.
        properties:
          spec:
            description: The snapshot to take. The spec is read once, when the snapshot starts.
            properties:
              cluster:
                description: The SearchCluster to back up. Optional while the namespace has only one.
                nullable: true
                type: string
              deleteAfter:
                description: |-
                  Deletes the snapshot from the repository this long after it ends, such as `30d`, or `0s`
                  for now. Deleting the object does not.
                nullable: true
                type: string
              ignoreUnavailable:
                default: false
                description: Skips names that do not exist.
                type: boolean
              includeGlobalState:
                default: true
                description: Saves the templates and lifecycle policies too.
                type: boolean
              indices:
                default: []
                description: Indices, aliases and data streams, with wildcards and exclusions. By default, all.
                items:
                  type: string
                type: array
              metadata:
                default: {}
                description: Up to 1,024 bytes of JSON to keep with the snapshot.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              partial:
                default: false
                description: Leaves out an index that cannot be saved, where the whole snapshot would otherwise fail.
                type: boolean
              repository:
                description: The repository, by the name that clients use.
                type: string
              schedule:
                description: The SearchSnapshotSchedule whose retention applies.
                nullable: true
                type: string
              snapshotName:
                description: The snapshot's name in the repository. By default, the object's name.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
            required:
            - repository
            type: object
          status:
            description: |-
              The snapshot's progress and result. The repository, not this status, determines what can be
              restored.
            nullable: true
            properties:
              addedBytes:
                default: 0
                description: The bytes that no earlier snapshot had.
                format: uint64
                minimum: 0.0
                type: integer
              attempts:
                default: 0
                description: How often it has been started or resumed.
                format: uint32
                minimum: 0.0
                type: integer
              bytes:
                default: 0
                description: The size of the saved shards.
                format: uint64
                minimum: 0.0
                type: integer
              cluster:
                description: The SearchCluster that the snapshot is bound to.
                nullable: true
                type: string
              conditions:
                default: []
                description: '`Ready`: the snapshot is complete.'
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
              finishedAt:
                description: When it ended.
                nullable: true
                type: string
              message:
                default: ''
                description: What has happened.
                type: string
              phase:
                default: Pending
                description: '`Partial`: it can be restored from, but lacks some indices.'
                enum:
                - Pending
                - Running
                - Succeeded
                - Partial
                - Failed
                - Deleted
                type: string
              runner:
                description: The pod that coordinates it.
                nullable: true
                type: string
              shards:
                default: 0
                description: The shards to save.
                format: uint32
                minimum: 0.0
                type: integer
              shardsDone:
                default: 0
                description: The shards that have been saved.
                format: uint32
                minimum: 0.0
                type: integer
              startedAt:
                description: When it started. The snapshot holds every write that was acknowledged before then.
                nullable: true
                type: string
              uuid:
                description: The snapshot's UUID in the repository.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: SearchSnapshot
        type: object
    served: true
    storage: true
    subresources:
      status: {}
