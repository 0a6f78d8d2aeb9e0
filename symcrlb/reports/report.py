"""`report`: a checked derivation, or a verification, as a file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from symcrlb.errors import InputError
from symcrlb.models.files import load
from symcrlb.models.model import Model
from symcrlb.models.reading import listed
from symcrlb.models.values import given_values
from symcrlb.paper.finding import Verification
from symcrlb.printing.document import Figure
from symcrlb.printing.files import destination, spare, write_atomically
from symcrlb.reports.composer import Layout
from symcrlb.reports.fit_report import describe_fit
from symcrlb.reports.formats import FORMATS, Format
from symcrlb.reports.model_report import Derivations, compose_model
from symcrlb.reports.pdf import pdf, require_tex
from symcrlb.reports.rendering import load_template, render
from symcrlb.reports.verification_report import compose_verification, steps_of
from symcrlb.theory.quantities.registry import QUANTITIES
from symcrlb.theory.study import Study

SUFFIXES = (*FORMATS, ".py")
DETAILS = ("short", "full")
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


def _derive(model: Model, quantities: Any, at: Any, divergence: Any, values: dict[str, Any]) -> Derivations:
    known = {option for quantity in QUANTITIES.values() for option in quantity.options} - model.symbols.keys()
    options = {name: value for name, value in values.items() if name in known and value is not None}
    fixed = {name: value for name, value in values.items() if name not in known}
    names = None if quantities is None else [getattr(name, "name", str(name)) for name in listed(quantities)]
    return Derivations(Study(model, given_values(at, fixed), divergence), names, options)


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
    **values: Any,
) -> Path:
    """Write the derivation for a model, or a `Verification`, in the format that the path's ending names.

    The formats are .tex, .pdf, .html, .md, and .py for a script that re-checks the identities with SymPy alone.
    Values fix symbols exactly, and options such as `of` go to the quantities that take them. A figure is a picture's
    file, or a pair of that and a caption. `detail="full"` prints every step that was checked. If anything fails, an
    existing file is left as it was.
    """
    target = destination(path, SUFFIXES)
    suffix, own = target.suffix.lower(), None if template is None else Path(template)
    if detail not in DETAILS:
        raise InputError(f"detail is {' or '.join(map(repr, DETAILS))}, not {detail!r:.80}.")
    is_verification, in_full = isinstance(model, Verification), detail == "full"
    if is_verification and (quantities or at or divergence or values):
        raise InputError("A verification is written as it is. Leave out the quantities, the values and the divergence.")
    if not is_verification:
        model = load(model)
    spare(target, [own, *getattr(model, "files", ()), *getattr(fit, "files", ())])
    if suffix == ".py":
        from symcrlb.certificate.writer import certificate

        if own or figures or fit is not None:
            raise InputError("A certificate has no template, figures or fit. Write .tex, .pdf, .html or .md for those.")
        if is_verification:
            script = certificate(model.title, steps_of(model))
        else:
            derived = _derive(model, quantities, at, divergence, values)
            script = certificate(derived.study.model.title, derived.steps, derived.results)
        write_atomically(target, script.encode())
        return target
    form = FORMATS[suffix](target.parent)
    pictures, layout = _figures(figures, form), load_template(form, own)
    spare(target, [picture.path for picture in pictures])
    if suffix == ".pdf":
        require_tex()
    if is_verification:
        (page, summary), title, subtitle = (
            compose_verification(model, in_full, Layout(unfolds=suffix == ".html")),
            model.title,
            "Claims and their verdicts",
        )
    else:
        derived = _derive(model, quantities, at, divergence, values)
        page, summary = compose_model(derived, in_full, Layout(unfolds=suffix == ".html"))
        title, subtitle = (
            derived.study.model.title or "A statistical model",
            f"A derivation under {derived.study.divergence.title}",
        )
    if fit is not None:
        describe_fit(page, fit)
    page.part("Figures")
    page.parts[-1].blocks += pictures
    document = page.document(title, subtitle, summary)
    write_atomically(target, pdf(document, own) if suffix == ".pdf" else render(document, layout).encode())
    return target
