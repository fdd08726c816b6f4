"""Settings with which each provider plans without a cloud."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from plugin import State

NOBODY = "00000000-0000-0000-0000-000000000000"


class NoCloud(BaseHTTPRequestHandler):
    def do_CONNECT(self) -> None:
        """As the providers' proxy. They retry a connection that fails, and give up on a refusal."""
        self.send_error(403)

    def do_POST(self) -> None:
        """As AWS, in which nothing exists."""
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(400)
        self.end_headers()
        self.wfile.write(b'{"__type": "ResourceNotFoundException"}')

    def do_GET(self) -> None:
        """The Azure provider reads its own identity from a token, whoever signed it."""
        claims = json.dumps({"oid": NOBODY, "tid": NOBODY, "appid": NOBODY}).encode()
        token = f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.e30"
        self.send_response(200)
        self.end_headers()
        body = {"access_token": token, "token_type": "Bearer", "expires_in": 86400}
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve() -> str:
    """Starts what stands in for the clouds, and returns its address."""
    server = HTTPServer(("127.0.0.1", 0), NoCloud)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def environment(address: str) -> dict[str, str]:
    return {
        "HTTPS_PROXY": address,
        "AWS_ENDPOINT_URL": address,
        "AWS_EC2_METADATA_DISABLED": "true",
        "ARM_PROVIDER_ENHANCED_VALIDATION": "false",
    }


def settings(cloud: str, address: str) -> State:
    if cloud == "aws":
        return {
            "region": "us-east-1",
            "access_key": "none",
            "secret_key": "none",
            "max_retries": 1,
            "skip_credentials_validation": True,
            "skip_metadata_api_check": "true",
            "skip_region_validation": True,
            "skip_requesting_account_id": True,
        }
    if cloud == "gcp":
        return {
            "access_token": "none",
            "project": "none",
            "region": "us-east1",
            "zone": "us-east1-b",
        }
    return {
        "subscription_id": NOBODY,
        "tenant_id": NOBODY,
        "use_cli": False,
        "use_msi": True,
        "msi_endpoint": address,
        "resource_provider_registrations": "none",
    }
