"""idle.py HOST PORT COUNT: opens connections to Redis once /tmp/go exists, and then only waits for their resets."""

import os
import resource
import socket
import sys
import time

host, port, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
while not os.path.exists("/tmp/go"):
    time.sleep(0.05)

connections = [socket.create_connection((host, port)) for _ in range(count)]
for connection in connections * 2:
    connection.sendall(b"PING\r\n")
    assert connection.recv(100) == b"+PONG\r\n"
print("all are open", flush=True)

for connection in connections:
    try:
        sys.exit(f"the server sent {connection.recv(100)}")
    except ConnectionResetError:
        pass
print("all are reset", flush=True)
time.sleep(3600)
