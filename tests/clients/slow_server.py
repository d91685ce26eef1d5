"""An HTTP server. A request for /well, /busy or /stuck sets how long its answers to /slow take."""

import http.server
import random
import time

DELAYS = {"/well": (0, 0), "/busy": (0.2, 0.9), "/stuck": (0.7, 0.7)}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/slow":
            time.sleep(random.uniform(*self.server.delay))
        self.server.delay = DELAYS.get(self.path, self.server.delay)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    delay = DELAYS["/well"]
    request_queue_size = 512

    def handle_error(self, *_):
        """A probe that has timed out has closed its connection."""


Server(("", 8080), Handler).serve_forever()
