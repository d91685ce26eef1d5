# Chart values to start from in production. docs/guides/production.md explains them.
zookeeper:
  # The number of servers and their persistence cannot be changed later.
  replicas: 3
  persistence:
    enabled: true
