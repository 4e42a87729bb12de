"""Serves the current folder on loopback, at $PORT.

static PAGE                  as plain files, with PAGE for a folder
pypiserver UPLOADS FLAG...   as pypiserver, which dies in the middle of the upload after so many,
                             and notes the attestations that it is sent
"""

import http.server
import io
import os
import re
import sys
from wsgiref.simple_server import make_server

import pypiserver
from passlib.apache import HtpasswdFile
from pypiserver.config import Config


class Static(http.server.SimpleHTTPRequestHandler):
    def translate_path(self, path):
        path = super().translate_path(path)
        return path + sys.argv[2] if path.endswith("/") else path

    def guess_type(self, path):
        return "application/vnd.pypi.simple.v1+json" if path.endswith(".json") else super().guess_type(path)

    def log_request(self, *_):
        with open("../requests.log", "a") as log:
            print(self.path, file=log)


def mortal(application, uploads):
    def serve(environ, start):
        nonlocal uploads
        uploads -= environ["REQUEST_METHOD"] == "POST"
        if uploads < 0:
            environ["wsgi.input"].read(100)
            os._exit(1)
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        for attestations in re.findall(rb'name="attestations"\r\n\r\n(.*)\r\n', body):
            with open("../attestations.log", "ab") as log:
                log.write(attestations + b"\n")
        return application({**environ, "wsgi.input": io.BytesIO(body)}, start)

    return serve


port = int(os.environ["PORT"])
if sys.argv[1] == "static":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Static)
else:
    passwords = HtpasswdFile("../passwords", new=True)
    passwords.set_password("maria", "right-s3cret")
    passwords.save()
    config = Config.from_args(["run", "-P", "../passwords", *sys.argv[3:], "."])
    server = make_server("127.0.0.1", port, mortal(pypiserver.app_from_config(config), int(sys.argv[2])))
print("ready", flush=True)
server.serve_forever()
