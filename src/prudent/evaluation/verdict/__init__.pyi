from .fresh import evaluate as evaluate
from .held_out import held_out_verdict as held_out_verdict
from .result import Verdict as Verdict
