# The public names. They load on first use, so that the command line answers --help without pandas and scipy.

from . import sklearn as sklearn
from .alignment import Alignment as Alignment
from .alignment import align as align
from .calibration import Calibration as Calibration
from .data.master_scale import master_scale as master_scale
from .errors import ScorecalError as ScorecalError
from .errors import ScorecalWarning as ScorecalWarning
from .errors import UnsuitableError as UnsuitableError
from .fitting.few_defaults import most_prudent as most_prudent
from .fitting.few_defaults import quasi_moment_matching as quasi_moment_matching
from .fitting.fit import fit as fit
from .level.long_run import long_run_average as long_run_average
from .report.plots import plot_alignment as plot_alignment
from .report.plots import plot_calibration as plot_calibration
from .report.plots import plot_reliability as plot_reliability
from .runs.approvals import approve as approve
from .runs.demo import demo as demo
from .runs.deploy import apply as apply
from .runs.deploy import export as export
from .runs.deploy import in_force as in_force
from .runs.history import history as history
from .runs.run import Run as Run
from .runs.run import run as run
from .runs.starter import init as init
from .runs.verify import verify as verify
from .scale import MasterScale as MasterScale
from .scale import PointsScale as PointsScale
from .storage import load as load
from .validation.backtest import backtest as backtest
from .validation.backtest import reliability as reliability
from .validation.evaluation import Evaluation as Evaluation
from .validation.evaluation import evaluate as evaluate
from .validation.evaluation import spiegelhalter_test as spiegelhalter_test
from .validation.goodness import hosmer_lemeshow as hosmer_lemeshow
from .validation.goodness import normal_test as normal_test
from .validation.likelihood_ratio import recalibration_test as recalibration_test
from .validation.stability import concentration as concentration
from .validation.stability import migration as migration
from .validation.stability import psi as psi
from .validation.stability import score_psi as score_psi

__version__: str
