"""A document through a jinja2 template, ours or the user's."""

import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

import jinja2
from jinja2.filters import do_trim, make_attrgetter
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from symcrlb.errors import InputError
from symcrlb.printing.document import Document, Text
from symcrlb.printing.files import spare
from symcrlb.reports.formats import Format


def _our_template(name: str) -> str | None:
    source = files("symcrlb.templates") / name
    return source.read_text(encoding="utf-8") if name.startswith("report.") and source.is_file() else None


def _read(template: Path, target: Path | None) -> str:
    if target:
        spare(target, [template])
    try:
        return template.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the template '{template}': {error}. Give a text file in UTF-8.") from None


def load_template(form: Format, own: Path | None = None, target: Path | None = None) -> jinja2.Template:
    """Everything that the template prints is escaped for the format.

    The user's own may extend ours, and include the files in its folder. None of those may be the `target`.
    """

    def beside(name: str) -> str | None:
        if own is None:
            return None
        path = Path(os.path.realpath(own.parent / name))
        if not path.is_relative_to(os.path.realpath(own.parent)):
            raise InputError(f"The template '{own}' asks for '{name}', which is outside its folder. Put it inside.")
        return _read(path, target) if os.path.isfile(path) else None

    def written(value: object) -> Markup:
        return value if isinstance(value, Markup) else Markup(form(value))

    environment = SandboxedEnvironment(
        *form.delimiters,
        loader=jinja2.FunctionLoader(lambda name: _our_template(name) or beside(name)),
        autoescape=True,
        finalize=written,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )

    def trim(value: str | Text, chars: str | None = None) -> str:
        return do_trim(written(value) if isinstance(value, Text) else value, chars)

    def join(values: Iterable[object], d: str = "", attribute: str | None = None) -> Markup:
        return written(d).join(map(written, map(make_attrgetter(environment, attribute), values)))

    # jinja2's own versions of these would write a text's repr, and escape for HTML in any format.
    environment.filters.update(e=written, escape=written, trim=trim, join=join)
    if own is None:
        return environment.get_template(form.template)
    try:
        return environment.from_string(_read(own, target))
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"The template '{own}' has a mistake in line {error.lineno}: {error.message}") from None


def render(document: Document, template: jinja2.Template) -> str:
    try:
        return template.render(document=document)
    except InputError:
        raise
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"The template '{error.name}' has a mistake in line {error.lineno}: {error.message}") from None
    except (jinja2.TemplateError, TypeError, ValueError, LookupError, ArithmeticError, RecursionError) as error:
        kind = type(error).__name__
        raise InputError(f"The template fails ({kind}: {error}). The manual lists what a template can use.") from None
