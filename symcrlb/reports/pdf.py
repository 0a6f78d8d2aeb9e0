"""A PDF, through an installed TeX."""

import logging
import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from symcrlb.errors import InputError, UndecidedError
from symcrlb.printing.document import Document, Figure
from symcrlb.reports.formats import Latex
from symcrlb.reports.rendering import load_template, render

TIME_LIMIT = 120
MAX_RUNS = 3


def require_tex() -> str:
    program = shutil.which("pdflatex")
    if program is None:
        raise InputError(
            "A PDF needs pdflatex, which was not found. Install TeX Live (on Debian or Ubuntu, texlive-latex-base), "
            "MacTeX or MiKTeX, or write .tex, .html, .md or .py, which need no TeX."
        )
    return program


def compile_tex(source: Path, inputs: Path | None = None) -> str:
    """Make the PDF beside the source, and return TeX's log. TeX also looks for files in the folder `inputs`."""
    searched = os.pathsep.join([".", *([str(inputs.absolute())] if inputs else []), os.environ.get("TEXINPUTS", "")])
    command = [require_tex(), "-no-shell-escape", "-interaction=batchmode", "-halt-on-error", source.name]
    for _ in range(MAX_RUNS):
        try:
            run = subprocess.run(
                command,
                cwd=source.parent,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=os.environ | {"TEXINPUTS": searched},
                timeout=TIME_LIMIT,
            )
        except subprocess.TimeoutExpired:
            raise UndecidedError(f"pdflatex did not finish within {TIME_LIMIT} s. Write .tex or .html.") from None
        record = source.with_suffix(".log")
        log = (record.read_bytes() if record.exists() else run.stdout).decode(errors="replace")
        if run.returncode or not source.with_suffix(".pdf").exists():
            cause = " ".join(re.findall(r"^(?:!|l\.\d+).*", log, re.MULTILINE)[:2]) or "it made no page."
            raise InputError(f"pdflatex stopped: {cause} Write the report as .tex to see the place.")
        if "Rerun to get" not in log:
            break
    return log


class _WithCopies(Latex):
    """Pictures are copied into the folder, under names that TeX can read."""

    def address(self, figure: Figure) -> str:
        name = f"figure-{len(os.listdir(self.folder))}{figure.path.suffix.lower()}"
        shutil.copyfile(figure.path, self.folder / name)
        return name


def pdf(document: Document, template: Path | None, target: Path) -> bytes:
    logging.getLogger("symcrlb").info("running pdflatex")
    with TemporaryDirectory() as name:
        folder = Path(name)
        source = folder / "symcrlb-report.tex"
        source.write_text(render(document, load_template(_WithCopies(folder), template, target)), encoding="utf-8")
        compile_tex(source, template and template.parent)
        return source.with_suffix(".pdf").read_bytes()
