"""The public names. Editors read this file, and so does __init__.py, to import each name when it is first used."""

from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias, TypeVar

from symcrlb.claims.check import attains_bound as attains_bound
from symcrlb.claims.check import check as check
from symcrlb.claims.expression import derive as derive
from symcrlb.claims.verdict import Judgement as Judgement
from symcrlb.errors import DivergentError as DivergentError
from symcrlb.errors import DomainError as DomainError
from symcrlb.errors import FitError as FitError
from symcrlb.errors import FormulaError as FormulaError
from symcrlb.errors import InputError as InputError
from symcrlb.errors import InternalError as InternalError
from symcrlb.errors import LimitError as LimitError
from symcrlb.errors import ModelError as ModelError
from symcrlb.errors import SingularError as SingularError
from symcrlb.errors import SymcrlbError as SymcrlbError
from symcrlb.errors import UndecidedError as UndecidedError
from symcrlb.fitting.contamination import Limit as Limit
from symcrlb.fitting.contamination import contamination_limit as contamination_limit
from symcrlb.fitting.fit import fit as fit
from symcrlb.fitting.results import Fit as Fit
from symcrlb.fitting.results import Fits as Fits
from symcrlb.fitting.tuning import Tuning as Tuning
from symcrlb.fitting.wald import Estimate as Estimate
from symcrlb.fitting.wald import WaldTest as WaldTest
from symcrlb.kernel.step import Step as Step
from symcrlb.models.files import catalogue as catalogue
from symcrlb.models.files import load as load
from symcrlb.models.files import loads as loads
from symcrlb.models.model import Model as Model
from symcrlb.paper.verify import verify as verify
from symcrlb.plots.plot import GapWarning as GapWarning
from symcrlb.plots.plot import plot as plot
from symcrlb.reports.report import report as report
from symcrlb.simulation.monte_carlo import simulate as simulate
from symcrlb.simulation.results import Simulation as Simulation
from symcrlb.simulation.results import Simulations as Simulations
from symcrlb.simulation.sampling import sample as sample
from symcrlb.theory.divergences.catalogue import Divergence as Divergence
from symcrlb.theory.divergences.catalogue import bregman as bregman
from symcrlb.theory.divergences.catalogue import csiszar as csiszar
from symcrlb.theory.divergences.catalogue import divergence as divergence
from symcrlb.theory.geometry.quantities import dually_flat as dually_flat
from symcrlb.theory.quantities.gross_error import gross_error_sensitivity as gross_error_sensitivity
from symcrlb.theory.results.derivation import Derivation as Derivation
from symcrlb.theory.results.tensors import Tensor as Tensor
from symcrlb.theory.results.verdicts import Verdict as Verdict
from symcrlb.theory.results.verdicts import check_step as check_step
from symcrlb.theory.results.verdicts import check_steps as check_steps

__version__: str
_At: TypeAlias = Mapping[Any, Any] | None
_Result = TypeVar("_Result", covariant=True)

# The quantities, by the options that they take. Those on the second line are common to all.
# fmt: off

class _Plain(Protocol[_Result]):
    def __call__(
        self, model: Any, /, *,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> _Result: ...

metric: _Plain[Derivation]
escort: _Plain[Derivation]
normalizer: _Plain[Derivation]
sample_metric: _Plain[Derivation]
sensitivity_matrix: _Plain[Derivation]
variability_matrix: _Plain[Derivation]
m_representation: _Plain[Derivation]
e_representation: _Plain[Derivation]
alpha_representation: _Plain[Derivation]
influence: _Plain[Derivation]
classical_influence: _Plain[Derivation]
volume_element: _Plain[Derivation]

class _OfFunctions(Protocol):
    def __call__(
        self, model: Any, /, *, of: Any = None,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> Derivation: ...

bound: _OfFunctions
classical_bound: _OfFunctions
attaining_covariance: _OfFunctions
asymptotic_covariance: _OfFunctions
efficiency: _OfFunctions
sharp_bound: _OfFunctions
best_estimator: _OfFunctions

class _OfAnOrder(Protocol):
    def __call__(
        self, model: Any, /, *, order: Any = None, of: Any = None,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> Derivation: ...

bhattacharyya_bound: _OfAnOrder

class _AtPoints(Protocol):
    def __call__(
        self, model: Any, /, *, points: Any = None, of: Any = None,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> Derivation: ...

barankin_bound: _AtPoints

class _UnderPrior(Protocol):
    def __call__(
        self, model: Any, /, *, prior: Any = None, of: Any = None,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> Derivation: ...

bayesian_bound: _UnderPrior

class _AtAPoint(Protocol):
    def __call__(
        self, model: Any, /, *, to: Any = None, of: Any = None,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> Derivation: ...

shifted_bound: _AtAPoint

class _OfEstimator(Protocol):
    def __call__(
        self, model: Any, /, *, estimator: Any = None,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> Derivation: ...

estimator_mean: _OfEstimator
escort_variance: _OfEstimator
estimator_bound: _OfEstimator
gap: _OfEstimator
mean_gradient: _OfEstimator

class _UnderOutliers(Protocol):
    def __call__(
        self, model: Any, /, *, outliers: Any = None, epsilon: Any = None,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> Derivation: ...

contamination_bias: _UnderOutliers
classical_contamination_bias: _UnderOutliers

class _Curvature(Protocol[_Result]):
    def __call__(
        self, model: Any, /, *, connection: Any = None,
        constants: Any = None, alpha: Any = None, n: Any = None, at: _At = None, divergence: Any = None, **values: Any
    ) -> _Result: ...

ricci: _Curvature[Derivation]
scalar_curvature: _Curvature[Derivation]

connection: _Plain[Tensor]
dual_connection: _Plain[Tensor]
levi_civita: _Plain[Tensor]
cubic_tensor: _Plain[Tensor]

riemann: _Curvature[Tensor]
