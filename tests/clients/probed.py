"""Servers to probe: HTTP on 8080, HTTPS on 8443 with the key and certificate in $PEM, and gRPC health on 50051.

Each HTTP request is printed once its whole body is written, and "broken" if that fails.
"""

import os
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc


class Page(BaseHTTPRequestHandler):
    """Its body ends with the connection, which for HTTPS it closes without notice."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(403 if self.path == "/vhost" and self.headers["Host"] != "db.invalid" else 200)
        self.end_headers()
        try:
            for part in (os.environ["POD"], "\n", "\n"):
                time.sleep(0.05)
                self.wfile.write(part.encode())
            heard = f"{self.command} {self.path} {self.headers['Accept']} {self.headers.get_all('X-Tag')}"
        except OSError:
            heard = "broken"
        os.write(1, f"{heard}\n".encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    address_family = socket.AF_INET6


def check(request, context):
    # The request's one field is the service's name, and the reply's is the status.
    status = {b"": 1, b"up": 1, b"down": 2}.get(request[2:])
    return bytes([8, status]) if status else context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")


rpc = grpc.server(ThreadPoolExecutor(2))
health = {"Check": grpc.unary_unary_rpc_method_handler(check)}
rpc.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("grpc.health.v1.Health", health)])
rpc.add_insecure_port("[::]:50051")

with open("/tmp/server.pem", "w") as pem:
    pem.write(os.environ["PEM"])
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/tmp/server.pem")
secure = Server(("::", 8443), Page)
secure.socket = tls.wrap_socket(secure.socket, server_side=True)
threading.Thread(target=secure.serve_forever).start()

plain = Server(("::", 8080), Page)
rpc.start()
plain.serve_forever()
