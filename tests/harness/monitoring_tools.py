"""A real browser, and Prometheus's own parser. Both are installed at first use."""

import contextlib
import functools
import hashlib
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from servers.install import PIP_CACHE

REQUIREMENTS = Path(__file__).with_suffix(".txt")


@functools.cache
def module(name):
    folder = PIP_CACHE / hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        work = tempfile.mkdtemp(dir=folder.parent)
        quiet = ["--quiet", "--disable-pip-version-check", "--root-user-action=ignore"]
        install = [sys.executable, "-m", "pip", "install", *quiet, f"--target={work}"]
        subprocess.run([*install, f"--requirement={REQUIREMENTS}"], check=True)
        Path(work).rename(folder)
    sys.path.append(str(folder))
    return importlib.import_module(name)


def chromium():
    if not shutil.which("chromium"):
        assert os.geteuid() == 0, "The browser tests need `chromium` on PATH: apt install chromium"
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "--no-install-recommends"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "chromium", "fonts-dejavu-core"], check=True)
    return shutil.which("chromium")


@contextlib.contextmanager
def browser():
    # Playwright already turns off background networking, updates and sync. No name resolves.
    offline = ["--disable-quic", "--no-proxy-server"]
    offline.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with module("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=offline)


def metric_samples(text):
    families = module("prometheus_client.parser").text_string_to_metric_families(text)
    return [sample for family in families for sample in family.samples]
