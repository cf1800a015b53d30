"""Reads an engine's monitoring page as a program would."""

import http.client
import json
import ssl
from typing import Any
from urllib.parse import quote, urlsplit


class Page:
    def __init__(self, url: str) -> None:
        self.url = url
        self.headers: dict[str, str] = {}
        self.trust: ssl.SSLContext | None = None

    def request(self, path: str, method: str = "GET", **headers: str) -> tuple[int, Any, str]:
        """The status, headers and body."""
        scheme, address = urlsplit(self.url)[:2]
        connection = (
            http.client.HTTPSConnection(address, context=self.trust, timeout=60)
            if scheme == "https"
            else http.client.HTTPConnection(address, timeout=60)
        )
        try:
            connection.request(method, path, headers={**self.headers, **headers})
            response = connection.getresponse()
            return response.status, response.headers, response.read().decode()
        finally:
            connection.close()

    def answers(self) -> bool:
        try:
            return self.request("/healthz")[0] == 200
        except ConnectionError:
            return False

    def text(self, path: str) -> str:
        status, _, body = self.request(path)
        assert status == 200, body
        return body

    def status(self) -> Any:
        return json.loads(self.text("/api/status"))

    def query(self, name: str) -> Any:
        return json.loads(self.text(f"/api/queries/{quote(name)}"))

    def history(self, name: str, seconds: int = 300) -> Any:
        return json.loads(self.text(f"/api/queries/{quote(name)}/history?seconds={seconds}"))
