apiVersion: v2
name: zoocrat
description: Runs Apache Curator's leader elections for pods, and points a Service at the leader
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
keywords: [leader-election, zookeeper, curator, operator]
