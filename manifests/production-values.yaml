# Chart values to start from in production. docs/guides/production.md explains them.
zookeeper:
  # These two cannot be changed later.
  replicas: 3
  persistence:
    enabled: true
