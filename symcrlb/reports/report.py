"""`report`: a checked derivation, a claim with its verdict, or a verification, as a file."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from symcrlb.claims.verdict import Judgement
from symcrlb.errors import InputError
from symcrlb.models.files import load_to_study
from symcrlb.models.values import given_values
from symcrlb.paper.finding import Verification
from symcrlb.printing.document import Document, Figure
from symcrlb.printing.files import destination, spare, write_atomically
from symcrlb.printing.latex import WIDTH
from symcrlb.printing.tables import Tabulated
from symcrlb.reports.claim_report import compose_claim
from symcrlb.reports.composer import TEXT_WIDTH, Composer, Layout
from symcrlb.reports.formats import FORMATS, Format, Fragment
from symcrlb.reports.model_report import Derivations, compose_model
from symcrlb.reports.pdf import pdf, require_tex
from symcrlb.reports.rendering import load_template, render
from symcrlb.reports.verification_report import compose_verification, steps_of

SUFFIXES = (*FORMATS, ".py")
DETAILS = ("short", "full")
# In ems. A fragment fits a column of a two-column journal unless it is told of more room.
COLUMN_WIDTH = 25
NARROWEST, WIDEST = 20, 100
FileName = str | os.PathLike[str]


def _figures(given: Iterable[FileName | tuple[FileName, str]], form: Format) -> list[Figure]:
    figures = []
    for item in [given] if isinstance(given, str | os.PathLike) else given:
        name, caption = item if isinstance(item, tuple | list) and len(item) == 2 else (item, "")
        if not isinstance(name, str | os.PathLike) or not os.path.isfile(name):
            raise InputError(f"There is no picture {str(name)!r:.200}. Give a file, or a pair of a file and a caption.")
        if Path(name).suffix.lower() not in form.pictures:
            raise InputError(f"This format cannot show '{name}'. Give the picture as {', '.join(form.pictures)}.")
        figures.append(Figure(Path(name), str(caption)))
    return figures


def _layout(suffix: str, detail: str, fragment: bool, width: Any) -> Layout:
    if detail not in DETAILS:
        raise InputError(f"detail is {' or '.join(map(repr, DETAILS))}, not {detail!r:.80}.")
    if fragment and suffix != ".tex":
        raise InputError("A fragment is LaTeX to \\input. End the file's name in .tex.")
    if width is not None and not (fragment and isinstance(width, int | float) and NARROWEST <= width <= WIDEST):
        raise InputError(f"The text's width is for a fragment, and is a number of ems from {NARROWEST} to {WIDEST}.")
    return Layout(width or (COLUMN_WIDTH if fragment else TEXT_WIDTH), fragment, suffix == ".html", detail == "full")


def _describe_fit(page: Composer, fit: Any) -> None:
    if not isinstance(fit, Tabulated):
        raise InputError(f"fit takes what symcrlb.fit returns, not {fit!r:.80}.")
    page.part("A fit to data")
    for block in fit.blocks():
        if not isinstance(block, str):
            page.table(block.header, block.rows)
        elif said := page.notes([block.removesuffix(".") + "."]):
            page.say(said)


def _fragment(document: Document, target: Path, own: Path | None = None) -> str:
    """Its labels begin with the file's name and a digest of the text, so that no other fragment has them."""
    form = Fragment(target.parent)
    template = load_template(form, own, target)
    digest = hashlib.sha256((target.name + render(document, template)).encode()).hexdigest()[:8]
    form.prefix = "-".join([*re.findall("[A-Za-z0-9]+", target.stem), digest])
    return render(document, template)


def claim_latex(verdict: Judgement) -> str:
    document = compose_claim(verdict, Layout(WIDTH, is_fragment=True)).document()
    return _fragment(replace(document, title="", subtitle=""), Path("claim"))


def _certificate(subject: Derivations | Judgement | Verification) -> str:
    from symcrlb.certificate.writer import certificate

    if isinstance(subject, Verification):
        return certificate(subject.title, steps_of(subject))
    if isinstance(subject, Derivations):
        return certificate(subject.study.model.title, subject.steps, subject.results)
    results = list(subject.reading.vocabulary.results.values())
    title = f"The equations behind the {subject.status} claim {subject.claim}"
    return certificate(title, subject.steps or [step for result in results for step in result.steps], results)


def _compose(subject: Derivations | Judgement | Verification, layout: Layout) -> Composer:
    if isinstance(subject, Verification):
        return compose_verification(subject, layout)
    return compose_claim(subject, layout) if isinstance(subject, Judgement) else compose_model(subject, layout)


def report(
    model: Any,
    path: FileName,
    *,
    quantities: Sequence[Any] | str | None = None,
    at: Mapping[Any, Any] | None = None,
    divergence: Any = None,
    template: FileName | None = None,
    figures: Iterable[FileName | tuple[FileName, str]] = (),
    fit: Any = None,
    detail: str = "short",
    fragment: bool = False,
    text_width: float | None = None,
    **values: Any,
) -> Path:
    """Write the derivation for a model, a verdict of `check` or a `Verification`. The path's ending is the format.

    The formats are .tex, .pdf, .html, .md, and .py for a script that re-checks the identities with SymPy alone.
    Values fix symbols exactly, and options such as `of` go to the quantities that take them. A figure is a picture's
    file, or a pair of that and a caption. `detail="full"` prints every step that was checked. A `fragment` is a
    LaTeX section to input, with lines of `text_width` ems. If anything fails, an existing file is left alone.
    """
    target = destination(path, SUFFIXES)
    suffix, own = target.suffix.lower(), None if template is None else Path(template)
    layout, is_given = _layout(suffix, detail, fragment, text_width), isinstance(model, Verification | Judgement)
    if is_given and (quantities or at or divergence or values):
        raise InputError(
            "A verdict or a verification is written as it is. Leave out quantities, values and divergence."
        )
    model = model if is_given else load_to_study(model)
    source = model.reading.vocabulary.study.model if isinstance(model, Judgement) else model
    spare(target, [own, *getattr(source, "files", ()), *getattr(fit, "files", ())])
    if suffix == ".py":
        if own or figures or fit is not None:
            raise InputError("A certificate has no template, figures or fit. Write .tex, .pdf, .html or .md for those.")
        script = _certificate(
            model if is_given else Derivations(model, quantities, given_values(at, values), divergence)
        )
        write_atomically(target, script.encode())
        return target
    form = FORMATS[suffix](target.parent)
    pictures, loaded = _figures(figures, form), load_template(form, own, target)
    spare(target, [picture.path for picture in pictures])
    if suffix == ".pdf":
        require_tex()
    subject = model if is_given else Derivations(model, quantities, given_values(at, values), divergence)
    page = _compose(subject, layout)
    if fit is not None:
        _describe_fit(page, fit)
    page.part("Figures")
    page.parts[-1].blocks += pictures
    document = page.document()
    if suffix == ".pdf":
        write_atomically(target, pdf(document, own, target))
    else:
        write_atomically(target, (_fragment(document, target, own) if fragment else render(document, loaded)).encode())
    return target
