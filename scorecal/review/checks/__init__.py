"""The checks behind a card's lights. A new light needs its function, one entry in `run_checks` and its wording."""

from dataclasses import dataclass

from scorecal.core.wording import phrase
from scorecal.results.checks import Backtests, Discrimination, EarlyRead, GradeConcentration, Stability
from scorecal.results.extract import DevelopmentSample
from scorecal.results.level import Cycle
from scorecal.review.checks import backtests, cycle, development, early, population, ranking
from scorecal.review.checks.card_review import CardReview, CheckResult
from scorecal.review.decision import Alarm


@dataclass(frozen=True, eq=False)
class Checked:
    """Each check's result, in the order of the report, and the figures behind them."""

    check_results: dict[str, CheckResult]
    backtests: Backtests
    cycle: Cycle | None
    ranking: Discrimination
    stability: Stability | None
    concentration: GradeConcentration
    early: EarlyRead | None
    development: DevelopmentSample | None

    @property
    def alarms(self) -> list[Alarm]:
        """Every red light is a ground to watch, and so is an amber one whose check gives a ground."""
        found = []
        for name, result in reversed(self.check_results.items()):
            is_red = result.light.status == "red"
            if result.grounds or is_red:
                why = (
                    result.grounds[0]
                    if result.grounds
                    else phrase("decision.red", test=phrase(f"test.{name}"))
                )
                found.append(Alarm(why, urgent=is_red or name == "early"))
        return found


def run_checks(review: CardReview) -> Checked:
    tests, check_results = backtests.check(review)
    years, check_results["years"] = cycle.check(review)
    ranked, check_results["ranking"] = ranking.check(review)
    stability, check_results["stability"] = population.check_stability(review)
    concentration, check_results["concentration"] = population.check_concentration(review)
    read, check_results["early"] = early.check(review)
    sample, check_results["development"] = development.check(review)
    return Checked(check_results, tests, years, ranked, stability, concentration, read, sample)
