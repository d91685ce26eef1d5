"""short_registry.py PORT: an empty registry that allows only two segments in a repository's name."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.removeprefix("/v2/").split("/manifests/")[0]
        status, code = (400, "NAME_INVALID") if name.count("/") > 1 else (404, "NAME_UNKNOWN")
        self.send_response(status if name else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"errors": [{"code": code}]}).encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Registry).serve_forever()
