# Generated from crds/src by `UPDATE_CRDS=1 cargo test -p sakuin-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchsnapshotschedules.sakuin.dev
spec:
  group: sakuin.dev
  names:
    categories:
    - sakuin
    kind: SearchSnapshotSchedule
    plural: searchsnapshotschedules
    singular: searchsnapshotschedule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schedule
      name: Schedule
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.lastSuccessAt
      name: Last success
      type: date
    - jsonPath: .status.nextAt
      name: Next
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Creates SearchSnapshots on a cron schedule, and deletes the old ones.
        properties:
          spec:
            description: What to back up, and when.
            properties:
              cluster:
                description: The SearchCluster to back up. Optional while the namespace has only one.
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
              retention:
                default: {}
                description: Which of the schedule's snapshots are deleted. By default, none.
                properties:
                  deleteAfter:
                    description: The age at which a snapshot is deleted, such as `30d`.
                    nullable: true
                    type: string
                  maxCount:
                    description: No more than this many are kept.
                    format: uint32
                    minimum: 1.0
                    nullable: true
                    type: integer
                  minCount:
                    description: This many of the newest are kept whatever their age. The default is 1.
                    format: uint32
                    minimum: 1.0
                    nullable: true
                    type: integer
                type: object
              schedule:
                description: Five fields as in cron, `@hourly`, `@daily`, `@weekly`, `@monthly`, or `@every 30m`.
                type: string
              suspend:
                default: false
                description: Stops taking snapshots, and stops deleting them.
                type: boolean
              timeZone:
                description: The zone of the schedule, such as `Asia/Tokyo`. UTC by default.
                nullable: true
                type: string
            required:
            - repository
            - schedule
            type: object
          status:
            description: The results of the schedule's runs.
            nullable: true
            properties:
              cluster:
                description: The SearchCluster that the schedule is bound to.
                nullable: true
                type: string
              conditions:
                default: []
                description: '`Ready`: the schedule is valid, and its last snapshot succeeded.'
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
              lastScheduledAt:
                description: When the last snapshot was due.
                nullable: true
                type: string
              lastSuccess:
                description: The newest snapshot that succeeded.
                nullable: true
                type: string
              lastSuccessAt:
                description: When that snapshot started.
                nullable: true
                type: string
              nextAt:
                description: When the next snapshot is due.
                nullable: true
                type: string
              owed:
                description: The name of a snapshot that is due, until its object exists.
                nullable: true
                type: string
              problem:
                description: What is wrong with the schedule, or went wrong with its last snapshot.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: SearchSnapshotSchedule
        type: object
    served: true
    storage: true
    subresources:
      status: {}
