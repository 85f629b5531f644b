apiVersion: sakuin.dev/v1alpha1
kind: SearchIndex
metadata:
  name: books
spec:
  shards: 3
  replicas: 1
  mappings:
    properties:
      title: {type: text}
      author:
        type: text
        fields:
          keyword: {type: keyword}
      year: {type: integer}
      genre: {type: keyword}
      summary: {type: text}
