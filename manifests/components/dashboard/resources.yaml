# Generated from charts/zoocrat by `make generate`. To change it, use a kustomize overlay.
---
apiVersion: v1
data:
  zoocrat.json: |
    {
      "uid": "zoocrat",
      "title": "zoocrat",
      "tags": [
        "zoocrat"
      ],
      "schemaVersion": 39,
      "graphTooltip": 1,
      "refresh": "30s",
      "time": {
        "from": "now-3h",
        "to": "now"
      },
      "templating": {
        "list": [
          {
            "name": "datasource",
            "label": "Data source",
            "type": "datasource",
            "query": "prometheus"
          },
          {
            "name": "namespace",
            "label": "Namespace",
            "type": "query",
            "datasource": {
              "type": "prometheus",
              "uid": "${datasource}"
            },
            "query": "label_values(zoocrat_election_info, namespace)",
            "refresh": 2,
            "sort": 1,
            "multi": true,
            "includeAll": true,
            "allValue": ".*",
            "current": {
              "text": "All",
              "value": "$__all"
            }
          },
          {
            "name": "election",
            "label": "Election",
            "type": "query",
            "datasource": {
              "type": "prometheus",
              "uid": "${datasource}"
            },
            "query": "label_values(zoocrat_election_info{namespace=~\"$namespace\"}, election)",
            "refresh": 2,
            "sort": 1,
            "multi": true,
            "includeAll": true,
            "allValue": ".*",
            "current": {
              "text": "All",
              "value": "$__all"
            }
          }
        ]
      },
      "panels": [
        {
          "id": 1,
          "type": "stat",
          "title": "Active replicas",
          "description": "One for each installation.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 0,
            "w": 5,
            "h": 4
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0,
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "red",
                    "value": null
                  },
                  {
                    "color": "green",
                    "value": 1
                  }
                ]
              }
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum(zoocrat_lease_held)",
              "legendFormat": "active",
              "instant": true
            }
          ]
        },
        {
          "id": 2,
          "type": "stat",
          "title": "Elections",
          "description": "By mode.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 5,
            "y": 0,
            "w": 5,
            "h": 4
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0,
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "text",
                    "value": null
                  }
                ]
              }
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "count by (mode) (max by (namespace, election, mode) (zoocrat_election_info{namespace=~\"$namespace\", election=~\"$election\"}))",
              "legendFormat": "{{mode}}",
              "instant": true
            }
          ],
          "options": {
            "textMode": "value_and_name"
          }
        },
        {
          "id": 3,
          "type": "stat",
          "title": "Without a leader",
          "description": "Elections that need a leader, and have had no working one for half a minute.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 10,
            "y": 0,
            "w": 5,
            "h": 4
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0,
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "green",
                    "value": null
                  },
                  {
                    "color": "orange",
                    "value": 1
                  }
                ]
              }
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "count(max by (namespace, election) (zoocrat_election_problem{namespace=~\"$namespace\", election=~\"$election\", reason=\"NoWorkingLeader\"})) or 0 * count(zoocrat_election_info{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "elections",
              "instant": true
            }
          ]
        },
        {
          "id": 4,
          "type": "stat",
          "title": "Stalled",
          "description": "A person must act. The condition's message says how.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 15,
            "y": 0,
            "w": 5,
            "h": 4
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0,
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "green",
                    "value": null
                  },
                  {
                    "color": "red",
                    "value": 1
                  }
                ]
              }
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (namespace, election) (zoocrat_election_condition{namespace=~\"$namespace\", election=~\"$election\", type=\"Stalled\"}))",
              "legendFormat": "elections",
              "instant": true
            }
          ]
        },
        {
          "id": 5,
          "type": "stat",
          "title": "Replicas by version",
          "description": "Active and standby.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 20,
            "y": 0,
            "w": 4,
            "h": 4
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0,
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "text",
                    "value": null
                  }
                ]
              }
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "count by (version) (zoocrat_build_info)",
              "legendFormat": "{{version}}",
              "instant": true
            }
          ],
          "options": {
            "textMode": "value_and_name"
          }
        },
        {
          "id": 21,
          "type": "table",
          "title": "Leaders",
          "description": "The pod that leads each election, and its node.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 4,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, election, pod, node) (zoocrat_election_leader_info{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "",
              "instant": true,
              "format": "table"
            }
          ],
          "transformations": [
            {
              "id": "organize",
              "options": {
                "excludeByName": {
                  "Time": true,
                  "Value": true
                }
              }
            }
          ]
        },
        {
          "id": 22,
          "type": "table",
          "title": "Problems",
          "description": "kubectl zoocrat doctor gives the cause and the remedy of each.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 4,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, election, reason) (zoocrat_election_problem{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "",
              "instant": true,
              "format": "table"
            }
          ],
          "transformations": [
            {
              "id": "organize",
              "options": {
                "excludeByName": {
                  "Time": true,
                  "Value": true
                }
              }
            }
          ]
        },
        {
          "id": 6,
          "type": "timeseries",
          "title": "Leader present",
          "description": "1 while somebody leads.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 12,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, election) (zoocrat_election_leader_present{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "{{namespace}}/{{election}}"
            }
          ]
        },
        {
          "id": 7,
          "type": "timeseries",
          "title": "Participants",
          "description": "The length of the queue, with foreign seats.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 12,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, election) (zoocrat_election_participants{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "{{namespace}}/{{election}}"
            }
          ]
        },
        {
          "id": 8,
          "type": "timeseries",
          "title": "Terms ended",
          "description": "By reason.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 20,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "opm",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (reason) (rate(zoocrat_terms_ended_total{namespace=~\"$namespace\", election=~\"$election\"}[$__rate_interval])) * 60",
              "legendFormat": "{{reason}}"
            }
          ]
        },
        {
          "id": 9,
          "type": "timeseries",
          "title": "Handover time",
          "description": "From the start of the old leader's demotion until Services point at the next pod. All elections.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 20,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0,
              "custom": {
                "showPoints": "always"
              }
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.5, sum by (le) (rate(zoocrat_handover_duration_seconds_bucket[$__rate_interval])))",
              "legendFormat": "median"
            },
            {
              "refId": "B",
              "expr": "histogram_quantile(0.99, sum by (le) (rate(zoocrat_handover_duration_seconds_bucket[$__rate_interval])))",
              "legendFormat": "99th percentile"
            }
          ]
        },
        {
          "id": 10,
          "type": "timeseries",
          "title": "Probes",
          "description": "Empty unless an election has a probe.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 28,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "ops",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (result) (rate(zoocrat_probes_total{namespace=~\"$namespace\", election=~\"$election\"}[$__rate_interval]))",
              "legendFormat": "{{result}}"
            }
          ]
        },
        {
          "id": 11,
          "type": "timeseries",
          "title": "Listener calls",
          "description": "Empty unless an election has a listener.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 28,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "ops",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (event, result) (rate(zoocrat_listener_calls_total{namespace=~\"$namespace\", election=~\"$election\"}[$__rate_interval]))",
              "legendFormat": "{{event}} {{result}}"
            }
          ]
        },
        {
          "id": 12,
          "type": "timeseries",
          "title": "ZooKeeper sessions",
          "description": "1 for each ensemble's current state.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 36,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, ensemble, state) (zoocrat_zookeeper_session_state) == 1",
              "legendFormat": "{{namespace}} {{ensemble}} {{state}}"
            }
          ]
        },
        {
          "id": 13,
          "type": "timeseries",
          "title": "Failed writes",
          "description": "Conflicts are routine. All elections.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 36,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "ops",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (target, cause) (rate(zoocrat_write_failures_total[$__rate_interval]))",
              "legendFormat": "{{target}} {{cause}}"
            }
          ]
        },
        {
          "id": 15,
          "type": "timeseries",
          "title": "Paused",
          "description": "1 while a leader that fails is not replaced.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 44,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, election) (zoocrat_election_paused{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "{{namespace}}/{{election}}"
            }
          ]
        },
        {
          "id": 16,
          "type": "timeseries",
          "title": "Watches",
          "description": "0 while the operator cannot watch that kind of object in some namespace.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 44,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "min by (kind) (zoocrat_watch_up)",
              "legendFormat": "{{kind}}"
            }
          ]
        },
        {
          "id": 17,
          "type": "timeseries",
          "title": "Last turn failed",
          "description": "1 from the last retry of a turn until a later turn succeeds. Empty unless an election takes turns.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 52,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, election) (zoocrat_election_last_turn_failed{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "{{namespace}}/{{election}}"
            }
          ]
        },
        {
          "id": 18,
          "type": "timeseries",
          "title": "Time since a turn succeeded",
          "description": "Empty until one has.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 52,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "time() - max by (namespace, election) (zoocrat_election_last_success_timestamp_seconds{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "{{namespace}}/{{election}}"
            }
          ]
        },
        {
          "id": 19,
          "type": "timeseries",
          "title": "Connections reset",
          "description": "Connections to an old leader that the agents have cut, each minute. Empty until one has been.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 60,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (namespace, service) (rate(zoocrat_agent_connections_cut_total{namespace=~\"$namespace\"}[$__rate_interval])) * 60",
              "legendFormat": "{{namespace}}/{{service}}"
            }
          ]
        },
        {
          "id": 20,
          "type": "timeseries",
          "title": "Agents' backlog",
          "description": "Stale connections that wait for a new leader, and the agents' errors each minute. Empty unless the agent runs.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 12,
            "y": 60,
            "w": 12,
            "h": 8
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum(zoocrat_agent_connections_waiting)",
              "legendFormat": "waiting"
            },
            {
              "refId": "B",
              "expr": "sum(rate(zoocrat_agent_errors_total[$__rate_interval])) * 60",
              "legendFormat": "errors"
            }
          ]
        },
        {
          "id": 14,
          "type": "table",
          "title": "Conditions",
          "description": "1 if the condition is True.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "x": 0,
            "y": 68,
            "w": 24,
            "h": 10
          },
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (namespace, election, type, reason) (zoocrat_election_condition{namespace=~\"$namespace\", election=~\"$election\"})",
              "legendFormat": "",
              "instant": true,
              "format": "table"
            }
          ],
          "transformations": [
            {
              "id": "organize",
              "options": {
                "excludeByName": {
                  "Time": true
                },
                "renameByName": {
                  "Value": "holds"
                }
              }
            }
          ]
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: operator
    app.kubernetes.io/instance: zoocrat
    app.kubernetes.io/name: zoocrat
    app.kubernetes.io/version: 0.3.0
    grafana_dashboard: "1"
  name: zoocrat-dashboard
  namespace: zoocrat
