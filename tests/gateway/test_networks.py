"""A company's own certificate authority, a proxy's long headers, and SOCKS."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.rig import free_port


class Answering(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("x-trace", "t" * 30_000)
        for number in range(80):
            self.send_header(f"x-limit-{number}", "1")
        self.send_header("content-length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@contextmanager
def serving(context=None):
    with HTTPServer(("127.0.0.1", 0), Answering) as upstream:
        if context:
            upstream.socket = context.wrap_socket(upstream.socket, server_side=True)
        threading.Thread(target=upstream.serve_forever, args=[0.02], daemon=True).start()
        yield f'[upstreams]\nfar = "http{"s" if context else ""}://127.0.0.1:{upstream.server_port}"'
        upstream.shutdown()


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """The settings that name a provider with a certificate of its own making, and that certificate's file."""
    key, certificate = (tmp_path_factory.mktemp("tls") / name for name in ("key.pem", "certificate.pem"))
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=company -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serving(context) as config:
        yield config, str(certificate)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"])
def test_an_authority_that_an_agent_would_trust_is_trusted(start_server, company, variable):
    config, certificate = company
    assert start_server(config, env={variable: certificate}).fetch("GET", "/to/far/v1/models").text == "ok"


def test_an_unknown_authority_is_refused_with_the_fix(start_server, company):
    server = start_server(company[0], env={"NODE_EXTRA_CA_CERTS": "missing.pem"})
    response = server.fetch("GET", "/to/far/v1/models")
    assert response.status == 502 and "SSL_CERT_FILE" in response.text
    assert "NODE_EXTRA_CA_CERTS is ignored" in server.log


def test_a_long_response_header_is_passed_on(start_server):
    with serving() as config:
        response = start_server(config).fetch("GET", "/to/far/v1/models")
    assert (response.status, len(response.headers["x-trace"])) == (200, 30_000)


class Socks(socketserver.BaseRequestHandler):
    """A SOCKS5 proxy that notes the name it is asked for, and connects to that port on loopback."""

    def handle(self):
        self.request.recv(512)
        self.request.sendall(b"\x05\x00")
        asked = self.request.recv(512)
        self.server.names.append(asked[5:-2].decode())
        with socket.create_connection(("127.0.0.1", int.from_bytes(asked[-2:]))) as far:
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            other = {self.request: far, far: self.request}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)


def behind(proxy):
    names = ("http_proxy", "https_proxy", "no_proxy")
    return dict.fromkeys((*names, *map(str.upper, names)), "") | {"all_proxy": proxy, "ALL_PROXY": proxy}


def test_a_socks_proxy_is_used_and_resolves_the_name(start_server):
    with serving() as config, socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.names, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        env = behind(f"socks5h://127.0.0.1:{proxy.server_address[1]}")
        response = start_server(config.replace("127.0.0.1", "provider.test"), env=env).fetch("GET", "/to/far/v1/models")
        proxy.shutdown()
    assert (response.text, proxy.names) == ("ok", ["provider.test"])


def test_a_socks_proxy_that_is_down_is_named_and_stops_no_local_model(start_server):
    with serving() as config:
        env = behind(f"socks5://ann:secret@127.0.0.1:{free_port()}")
        server = start_server(config + '\nhosted = "http://provider.test"', env=env)
        assert server.fetch("GET", "/to/far/v1/models").text == "ok"
        failed = server.fetch("GET", "/to/hosted/v1/models")
    assert failed.status == 502 and "SOCKS proxy" in failed.text and "secret" not in failed.text + server.log
