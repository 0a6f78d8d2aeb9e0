"""Formulas as LaTeX."""

from symcrlb.printing.display import Display


def display_latex(display: Display) -> str:
    raise NotImplementedError


def display_notebook(display: Display) -> str:
    raise NotImplementedError
