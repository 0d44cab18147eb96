"""A stand-in for the Hugging Face Hub on loopback, with the routes that its client uses."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_standInTokenForTests"
REPO = r"([\w.-]+/[\w.-]+)"


class Repository:
    def __init__(self, private):
        self.private, self.commits = private, {}

    def commit(self, files):
        sha = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[sha] = self.files | files
        return sha

    @property
    def head(self):
        return next(reversed(self.commits), None)

    @property
    def files(self):
        return self.commits.get(self.head, {})


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.blobs, self.requests = {}, {}, []


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def route(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        path = unquote(urlsplit(self.path).path)
        self.server.requests.append(f"{self.command} {path}")
        if self.command == "POST" and not self.known:
            message = {"X-Error-Message": "Invalid credentials in Authorization header"}
            return self.reply({}, 401, message)
        for pattern, handler in {
            "/api/repos/create": self.create,
            "/api/validate-yaml": lambda: self.reply({}),
            f"/api/models/{REPO}/preupload/main": self.preupload,
            f"/api/models/{REPO}/commit/main": self.commit,
            f"/api/models/{REPO}": self.info,
            f"/{REPO}.git/info/lfs/objects/batch": self.batch,
            r"/blobs/(\w+)": self.store,
            f"/{REPO}/resolve/([^/]+)/(.+)": self.resolve,
        }.items():
            if match := re.fullmatch(pattern, path):
                return handler(*match.groups())
        return self.reply({}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def reply(self, content, status=200, headers=()):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def create(self):
        asked = json.loads(self.body)
        name = f"{asked['organization']}/{asked['name']}"
        status = 409 if name in self.server.repositories else 200
        private = asked.get("private") or asked.get("visibility") == "private"
        self.server.repositories.setdefault(name, Repository(private))
        self.reply({"url": f"{self.server.url}/{name}"}, status)

    def info(self, name):
        if not self.known:
            return self.reply({}, 401)
        repository = self.server.repositories[name]
        return self.reply({"id": name, "private": repository.private, "sha": repository.head})

    def preupload(self, name):
        files = json.loads(self.body)["files"]
        for file in files:
            mode = "lfs" if file["path"].endswith(".safetensors") else "regular"
            file.update(uploadMode=mode, shouldIgnore=False)
        self.reply({"files": files})

    def batch(self, name):
        objects = json.loads(self.body)["objects"]
        for blob in objects:
            blob["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{blob['oid']}"}}
        self.reply({"objects": objects})

    def store(self, oid):
        self.server.blobs[oid] = self.body
        self.reply({})

    def commit(self, name):
        files = {}
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "lfsFile":
                files[line["value"]["path"]] = self.server.blobs[line["value"]["oid"]]
        sha = self.server.repositories[name].commit(files)
        self.reply({"commitUrl": f"{self.server.url}/{name}/commit/{sha}", "commitOid": sha})

    def resolve(self, name, revision, file):
        repository = self.server.repositories.get(name)
        if repository is None or (repository.private and not self.known):
            return self.reply({}, 404 if self.known else 401, {"X-Error-Code": "RepoNotFound"})
        sha = repository.head if revision == "main" else revision
        if sha not in repository.commits:
            return self.reply({}, 404, {"X-Error-Code": "RevisionNotFound"})
        if (content := repository.commits[sha].get(file)) is None:
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        return self.reply(content, 200, {"X-Repo-Commit": sha, "ETag": etag})
