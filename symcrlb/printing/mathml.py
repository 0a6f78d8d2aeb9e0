"""Boxes as MathML Core, which browsers show with no script and no network."""

from html import escape

from symcrlb.printing.boxes import Box, Bracket, Fence, Glyphs, Kind, Matrix, Over, Root, Row, Script, Space
from symcrlb.printing.tex_escape import printable

_ORNATE = dict(zip("ADELN", "𝒜𝒟ℰℒ𝒩", strict=True))


def _glyphs(box: Glyphs) -> str:
    text = escape(printable(box.text))
    match box.kind:
        case Kind.LETTER if len(text) > 1:
            return "<mrow>" + "".join(f"<mi>{letter}</mi>" for letter in text) + "</mrow>"
        case Kind.LETTER if text.isupper() and not text.isascii():
            return f'<mi mathvariant="normal">{text}</mi>'
        case Kind.LETTER:
            return f"<mi>{text}</mi>"
        case Kind.ORNATE:
            return f"<mi>{_ORNATE[text]}</mi>"
        case Kind.WORD:
            return f"<mtext>{text}</mtext>"
        case Kind.NUMBER:
            return f"<mn>{text}</mn>"
        case Kind.MARK:
            return "<mo>,</mo>" if text == "," else f"<mi>{text}</mi>" if text == "∂" else f"<mtext>{text}</mtext>"
    return f"<mo>{text}</mo>" if box.kind is Kind.LARGE else f'<mo form="infix">{text}</mo>'


def _fenced(body: str, pair: str, stretches: bool) -> str:
    left, right = (f'<mo stretchy="{str(stretches).lower()}" lspace="0" rspace="0">{c}</mo>' for c in pair)
    return f"<mrow>{left}{body}{right}</mrow>"


def _element(box: Box) -> str:
    match box:
        case Glyphs():
            return _glyphs(box)
        case Row():
            return f"<mrow>{''.join(map(_element, box.items))}</mrow>"
        case Script(sup=Glyphs() as primes) if primes.text.startswith("′"):  # The font has raised them already.
            marked = Row([box.base, primes])
            return _element(marked if box.sub is None else Script(marked, box.sub))
        case Script():
            below, above = ("under", "over") if box.has_limits else ("sub", "sup")
            tag = "m" + below * (box.sub is not None) + above * (box.sup is not None)
            # Browsers space a script's operators as widely as those on the line.
            scripts = "".join(_element(b) for b in (box.sub, box.sup) if b is not None)
            scripts = scripts.replace('<mo form="infix">', '<mo form="infix" lspace="0" rspace="0">')
            return f"<{tag}>{_element(box.base)}{scripts}</{tag}>"
        case Fence():
            return _fenced(_element(box.body), box.pair, box.body.height > 1)
        case Bracket():
            size = "2.4em" if box.height > 1 else "1.2em"
            return f'<mrow><mo stretchy="true" minsize="{size}" maxsize="{size}">{box.character}</mo></mrow>'
        case Over():
            parts, ruleless = _element(box.above) + _element(box.below), '<mfrac linethickness="0">'
            return f"<mfrac>{parts}</mfrac>" if box.rule else _fenced(f"{ruleless}{parts}</mfrac>", "()", True)
        case Root():
            return f"<msqrt>{_element(box.body)}</msqrt>"
        case Matrix():
            rows = ("<mtr>" + "".join(f"<mtd>{_element(e)}</mtd>" for e in entries) + "</mtr>" for entries in box.rows)
            if box.is_cases:
                return f'<mrow><mo stretchy="true">{{</mo><mtable displaystyle="true">{"".join(rows)}</mtable></mrow>'
            return _fenced(f'<mtable displaystyle="true">{"".join(rows)}</mtable>', "[]", True)
    assert isinstance(box, Space)
    return f'<mspace width="{box.width}em"></mspace>'


def mathml(box: Box, displayed: bool = False) -> str:
    return f'<math displaystyle="{str(displayed).lower()}">{_element(box)}</math>'
