"""The wheel carries everything, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__"))
    install = ["pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", *install], check=True)
    for folder, installed in [("symcrlb", "symcrlb"), ("templates", "symcrlb/templates")]:
        files = {path.relative_to(source / folder) for path in (source / folder).rglob("*") if path.is_file()}
        assert [file for file in files if not (site / installed / file).exists()] == []
    shutil.rmtree(source)
    program = "import symcrlb as sc; sc.report('abo', 'abo.tex'); print(sc.__file__)"
    environment = {**os.environ, "PYTHONPATH": str(site)}
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.stdout.startswith(str(site)), result.stderr
    assert "ABO blood groups" in (tmp_path / "abo.tex").read_text()


def test_every_public_name_exists():
    import symcrlb

    assert [name for name in symcrlb.__all__ if not hasattr(symcrlb, name)] == []
