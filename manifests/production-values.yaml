# Chart values to start from in production. docs/guides/production.md explains them.
zookeeper:
  # The number of servers and their persistence change later only by deleting the servers.
  replicas: 3
  persistence:
    enabled: true
