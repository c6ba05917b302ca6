import http.client
import os
import re
import runpy
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tomllib
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import kubernetes_validate
import nbclient
import nbformat
import pytest
import yaml
from distributed import Client, Security

import dcc
from tests.comparing import assert_identical
from tests.processes import python, wait_until

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())


@pytest.fixture
def certificates(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    subprocess.run([ROOT / "deploy/make-certificates", tmp_path / "tls"], check=True, capture_output=True)
    return tmp_path / "tls"


@pytest.mark.slow
def test_composes_commands_fit_over_tls_and_refuse_strangers(certificates, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address, settings = f"tls://127.0.0.1:{port}", COMPOSE["x-dask"]["environment"]
    tls = {
        name: value.replace("/certificates", str(certificates)) for name, value in settings.items() if "COMM" in name
    }
    environment = {**os.environ, **tls, "DASK_SCHEDULER_ADDRESS": address}
    matrix = dcc.convert(dcc.datasets.make_checkerboard((60, 20)).matrix, tmp_path / "m", block_rows=30)
    with ExitStack() as stack:
        for service in ("scheduler", "worker"):
            command = COMPOSE["services"][service]["command"].replace("8786", str(port)).split()
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", *command, "--host", "127.0.0.1"], env=environment)
            )
            stack.callback(process.terminate)
        line = f"-m dcc fit m -o fit --model nbcc --max-iter 4 --scheduler {address}"
        subprocess.run([sys.executable, *line.split()], env=environment, cwd=tmp_path, check=True, timeout=200)
        stranger = WithoutCertificate(tls_ca_file=str(certificates / "ca.pem"))
        for target, security in ((address, stranger), (address.replace("tls", "tcp"), None)):
            with pytest.raises(OSError, match=r"[Tt]imed out|[Ss]tream is closed|SSL|handshake|reset"):
                Client(target, security=security, timeout=2, set_as_default=False)
    assert_identical(dcc.load(tmp_path / "fit"), dcc.NBCC(max_iter=4).fit(matrix))


class WithoutCertificate(Security):
    """Accepts the scheduler, but has no certificate of its own to show."""

    def get_connection_args(self, role):
        context = ssl.create_default_context(cafile=self.tls_ca_file)
        context.check_hostname = False
        return {"ssl_context": context, "require_encryption": True}


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_is_valid_and_publishes_on_loopback_only():
    command = ["docker-compose", "-f", ROOT / "deploy/compose.yaml", "config"]
    environment = {**os.environ, "DCC_UID": "1000", "S3_SECRET": "s", "JUPYTER_TOKEN": "t"}
    services = yaml.safe_load(subprocess.check_output(command, env=environment))["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert subprocess.run(command, env={**environment, "JUPYTER_TOKEN": ""}, capture_output=True).returncode


def test_the_image_reads_every_format():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    asked = re.search(r"/src\[(.*?)]", (ROOT / "deploy/Dockerfile").read_text())[1]
    installed = re.search(r"\[(.*)]", extras[asked][0])[1].split(",")
    assert set(extras) - set(installed) == {asked, "slurm", "test", "benchmark", "docs", "lint"}


def test_compose_builds_its_image_once_and_never_pulls_it():
    ours = {name: service for name, service in COMPOSE["services"].items() if service["image"] == "dcc"}
    assert [name for name, service in ours.items() if "build" in service] == ["scheduler"]
    for name in ours.keys() - {"scheduler"}:
        assert ours[name]["pull_policy"] == "never"
        assert "scheduler" in ours[name]["depends_on"]


def test_the_kubernetes_schedulers_open_port_serves_health_alone(certificates):
    cluster, settings = yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
    container = cluster["spec"]["scheduler"]["spec"]["containers"][0]
    environment = {name: value.replace("/certificates", str(certificates)) for name, value in settings["data"].items()}
    environment |= {entry["name"]: entry["value"] for entry in container.get("env", [])}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def status(method, path):
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection, suppress(ConnectionError):
            connection.request(method, path)
            return connection.getresponse().status

    loopback = ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", f"127.0.0.1:{port}"]
    with python("-m", *container["args"], *loopback, env={**os.environ, **environment}) as scheduler:
        try:
            wait_until(lambda: status("GET", "/health") == 200)
            assert {status("GET", path) for path in ("/json/identity.json", "/info/main/workers.html")} == {404}
            assert status("POST", "/api/v1/retire_workers") > 300
        finally:
            scheduler.kill()


def test_kubernetes_parts_are_valid():
    cluster, settings = yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text())
    scheduler, worker = cluster["spec"]["scheduler"], cluster["spec"]["worker"]
    parts = [("Pod", scheduler["spec"]), ("Pod", worker["spec"]), ("Service", scheduler["service"])]
    resources = [{"apiVersion": "v1", "kind": kind, "metadata": {"name": "dcc"}, "spec": spec} for kind, spec in parts]
    for resource in (settings, *resources):
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)
    assert settings["data"].items() <= COMPOSE["x-dask"]["environment"].items()


def test_the_slurm_job_script_starts_workers_with_tls(certificates):
    command = [sys.executable, ROOT / "deploy/slurm.py", certificates, "--cores", "3", "--dry-run"]
    script = subprocess.check_output(command, text=True)
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    for expected in (
        "#SBATCH --cpus-per-task=3",
        "tls://127.0.0.1",
        "--nworkers 3",
        "--lifetime 42900s",
        f"--tls-key {certificates}/key.pem",
    ):
        assert expected in script


def test_every_form_of_a_slurm_walltime_is_read():
    seconds = runpy.run_path(str(ROOT / "deploy/slurm.py"))["walltime_seconds"]
    forms = ["5", "5:30", "1:05:30", "2-1", "2-1:05", "2-1:05:30"]
    assert list(map(seconds, forms)) == [300, 330, 3930, 176400, 176700, 176730]


# Runs the job script here, in a process group whose number is the job's.
SBATCH = """#!/usr/bin/env bash
setsid bash -c "$(cat "$1")" >/dev/null 2>&1 &
echo $! >>"$(dirname "$0")/jobs"
echo "Submitted batch job $!"
"""
SCANCEL = """#!/usr/bin/env bash
kill -9 -- "-$1" 2>/dev/null || true
"""


@pytest.mark.slow
def test_slurm_replaces_a_job_of_several_processes_when_it_expires(certificates, tmp_path):
    for name, script in {"sbatch": SBATCH, "scancel": SCANCEL, "jobs": ""}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    security = runpy.run_path(str(ROOT / "deploy/slurm.py"))["security"](certificates)
    flags = ["--host", "localhost", "--jobs", "1", "--cores", "2", "--memory", "4GB"]
    with python(ROOT / "deploy/slurm.py", certificates, *flags, env=environment) as launcher:
        try:
            address = launcher.stdout.readline().split()[-1]
            with Client(address, security=security, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=60)
                first = set(client.nthreads())
                os.killpg(int((tmp_path / "jobs").read_text()), signal.SIGKILL)
                wait_until(lambda: len(set(client.nthreads()) - first) == 2, 60)
            assert len((tmp_path / "jobs").read_text().split()) == 2
        finally:
            launcher.terminate()


@pytest.mark.slow
def test_the_notebook_submits_detaches_and_reattaches(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", cluster.scheduler.address)
    monkeypatch.setenv("DCC_STORAGE", str(tmp_path))
    notebook = nbclient.execute(nbformat.read(ROOT / "examples/submit.ipynb", 4), timeout=200)
    outputs = notebook.cells[-1].outputs
    assert "co-clusters in 2,000 x 300" in outputs[-1].data["text/html"]
    assert any("100%" in output.get("text", "") for output in outputs)
