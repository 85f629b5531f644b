apiVersion: v2
name: sakuin
description: A search cluster that speaks the Elasticsearch API, and its operator
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
