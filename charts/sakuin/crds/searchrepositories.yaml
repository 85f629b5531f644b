# Generated from crds/src by `UPDATE_CRDS=1 cargo test -p sakuin-crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: searchrepositories.sakuin.dev
spec:
  group: sakuin.dev
  names:
    categories:
    - sakuin
    kind: SearchRepository
    plural: searchrepositories
    singular: searchrepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A bucket or directory that holds snapshots. Deleting the object leaves them there.
        properties:
          spec:
            default: {}
            description: The repository's type and location.
            properties:
              basePath:
                description: For `s3`, the prefix within the bucket.
                nullable: true
                type: string
              bucket:
                description: For `s3`, the bucket.
                nullable: true
                type: string
              cluster:
                description: The SearchCluster that the repository belongs to. By default, all those in the namespace.
                nullable: true
                type: string
              location:
                description: |-
                  For `fs`, a directory under a path that the cluster allows. A relative one is under the
                  first such path.
                nullable: true
                type: string
              maxRestoreBytesPerSec:
                description: How fast each pod may download. By default there is no limit.
                nullable: true
                type: string
              maxSnapshotBytesPerSec:
                description: How fast each pod may upload. The default is `40mb`, and `0` is no limit.
                nullable: true
                type: string
              readOnly:
                default: false
                description: Allows only listing and restoring.
                type: boolean
              repositoryName:
                description: The repository name that clients use. By default, the object's name.
                maxLength: 255
                minLength: 1
                nullable: true
                type: string
              type:
                default: fs
                description: '`fs`: a directory that every pod has mounted. `s3`: a bucket on the cluster''s S3 endpoint.'
                enum:
                - fs
                - s3
                type: string
            type: object
          status:
            description: |-
              Whether a repository declared in a manifest is usable. One that is created through REST is
              verified during that request instead.
            nullable: true
            properties:
              conditions:
                default: []
                description: |-
                  `Ready`: every pod could access the repository at the last check. It is checked when it
                  changes, and when a snapshot fails.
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
        title: SearchRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
