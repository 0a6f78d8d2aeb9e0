"""symcrlb: closed forms, certified digits and checked proofs for the generalized Cramér–Rao bound."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# The public names, by module. Each is imported on first use, so that the command line starts quickly.
_PUBLIC = {
    "errors": "SymcrlbError InputError FormulaError ModelError DomainError LimitError SingularError DivergentError "
    "FitError UndecidedError InternalError",
    "models.model": "Model",
    "models.files": "load loads catalogue",
    "theory.results.verdicts": "check_step check_steps Verdict",
    "theory.results.derivation": "Derivation",
    "kernel.step": "Step",
    "theory.quantities.registry": "metric escort normalizer sample_metric bound classical_bound estimator_mean escort_variance "
    "estimator_bound gap attaining_covariance asymptotic_covariance efficiency m_representation e_representation "
    "alpha_representation mean_gradient influence classical_influence contamination_bias classical_contamination_bias",
    "theory.geometry.quantities": "connection dual_connection levi_civita cubic_tensor riemann ricci scalar_curvature "
    "volume_element dually_flat",
    "theory.divergences.catalogue": "Divergence divergence bregman csiszar",
    "theory.results.tensors": "Tensor",
    "fitting.fit": "fit",
    "fitting.results": "Fit Fits",
    "fitting.contamination": "contamination_limit Limit",
    "claims.check": "check",
    "claims.verdict": "Judgement",
    "claims.attainment": "attains_bound",
    "paper.verify": "verify",
    "reports.report": "report",
    "plots.plot": "plot GapWarning",
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names.split()}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'symcrlb' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"symcrlb.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
