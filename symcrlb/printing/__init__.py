"""A formula as text, LaTeX or MathML."""
