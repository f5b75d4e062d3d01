"""An OpenID Connect issuer on loopback: its discovery document, its keys, and its tokens."""

import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.projects import needs

DISCOVERY = "/.well-known/openid-configuration"


class Issuer:
    def __init__(self, url):
        self.url, self.asked, self.is_down = url, [], False
        self.pages = {DISCOVERY: {"issuer": url, "jwks_uri": f"{url}/keys"}}
        self.rotate()

    def rotate(self, algorithm="ES256", bits=2048):
        """Sign with a new key, and publish no other."""
        import jwt
        from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

        self.key = {
            "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
            "EdDSA": ed25519.Ed25519PrivateKey.generate,
            "RS256": lambda: rsa.generate_private_key(65537, bits),
        }[algorithm]()
        self.algorithm, self.key_id = algorithm, secrets.token_hex(4)
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(self.key.public_key(), as_dict=True)
        self.pages["/keys"] = {"keys": [public | {"kid": self.key_id}]}

    def token(self, *, signed_by=None, **claims):
        """`signed_by` is a key and its algorithm. A claim that is None is left out."""
        import jwt

        usual = {"iss": self.url, "aud": "verel", "sub": "u-1", "exp": time.time() + 600}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        signer = signed_by or (self.key, self.algorithm)
        return jwt.encode(given, *signer, headers={"kid": self.key_id})


@contextmanager
def running_issuer():
    needs(module="jwt")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            issuer.asked.append(self.path)
            page = issuer.pages.get(self.path)
            self.send_response(502 if issuer.is_down else 404 if page is None else 200)
            self.end_headers()
            self.wfile.write(page if isinstance(page, bytes) else json.dumps(page).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        issuer = Issuer(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield issuer
        finally:
            server.shutdown()
