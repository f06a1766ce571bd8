import socket
import subprocess
import sys

import pytest

from tests.installation import ROOT

pytestmark = pytest.mark.database

CONNECT = """from django.conf import settings; from mstar_site.celery import make_app
make_app(settings.REDIS_URL).connection_for_write().ensure_connection(max_retries=0)"""


def test_the_deployment_checks_are_clean(site):
    process = site.spawn("check", "--deploy", "--fail-level", "WARNING", MSTAR_URL="https://mstar.example")
    assert "no issues" in process.communicate()[0]


def test_telemetry_is_off_before_onnx_runtime_can_be_imported():
    line = "import mstar_runtime, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", line], cwd=ROOT, env={}, text=True) == "1 False\n"


def test_in_a_container_the_local_presets_point_at_its_host(world, settings):
    settings.MSTAR_LOCAL_HOST = "host.docker.internal"
    assert "http://host.docker.internal:11434/v1" in world.client().get("/connections/new/?preset=ollama").text


@pytest.mark.servers
def test_a_broker_over_tls_is_trusted_only_for_its_own_name_and_authority(site, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subject = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")
    made = ("-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate)
    subprocess.run(["openssl", "req", "-x509", *subject, *made], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    tls = ("--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no")
    command = ["redis-server", "--port", "0", "--bind", "127.0.0.1", "--save", "", *tls]
    site.processes.append(redis := subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
    assert any("Ready to accept" in line for line in redis.stdout)
    own = f"?ssl_ca_certs={certificate}"
    addresses = (f"localhost:{port}/0{own}", f"localhost:{port}/0", f"127.0.0.1:{port}/0{own}")
    tries = [site.spawn("shell", "-v0", "--command", CONNECT, REDIS_URL=f"rediss://{each}") for each in addresses]
    assert [each.wait() for each in tries] == [0, 1, 1]
    assert "mismatch" in site.log
