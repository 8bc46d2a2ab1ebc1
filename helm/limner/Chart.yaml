apiVersion: v2
name: limner
description: Enriches IIIF collections. Bring your own PostgreSQL, Redis and search server.
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
