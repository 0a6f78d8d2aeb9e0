"""Steps, verdicts, derivations and the checker."""
