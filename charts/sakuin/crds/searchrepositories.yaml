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
            description: Where the repository is.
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
                description: The SearchCluster that has the repository. By default, every one in the namespace has it.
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
                description: The name that clients use, where it is not the object's name.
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
            description: Whether a manifest's repository can be used. REST checks its own when they are put.
            nullable: true
            properties:
              conditions:
                default: []
                description: '`Ready`: every pod could use it when it was last changed, or a snapshot last failed.'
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
            type: object
        required:
        - spec
        title: SearchRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
