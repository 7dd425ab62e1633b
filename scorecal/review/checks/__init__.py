"""The checks behind a card's lights. A new light needs its function, one entry in `run_checks` and its wording."""

from dataclasses import dataclass

from scorecal.core.wording import phrase
from scorecal.results.checks import Backtests, Discrimination, EarlyRead, GradeConcentration, Stability
from scorecal.results.extract import DevelopmentSample
from scorecal.results.level import Cycle
from scorecal.review.checks import backtests, cycle, development, early, population, ranking
from scorecal.review.checks.case import Case, Verdict
from scorecal.review.decision import Alarm


@dataclass(frozen=True, eq=False)
class Checked:
    """Each check's verdict, in the order of the report, and the figures behind them."""

    verdicts: dict[str, Verdict]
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
        for name, verdict in reversed(self.verdicts.items()):
            is_red = verdict.light.status == "red"
            if verdict.grounds or is_red:
                why = (
                    verdict.grounds[0]
                    if verdict.grounds
                    else phrase("decision.red", test=phrase(f"test.{name}"))
                )
                found.append(Alarm(why, urgent=is_red or name == "early"))
        return found


def run_checks(case: Case) -> Checked:
    tests, verdicts = backtests.check(case)
    years, verdicts["years"] = cycle.check(case)
    ranked, verdicts["ranking"] = ranking.check(case)
    stability, verdicts["stability"] = population.check_stability(case)
    concentration, verdicts["concentration"] = population.check_concentration(case)
    read, verdicts["early"] = early.check(case)
    sample, verdicts["development"] = development.check(case)
    return Checked(verdicts, tests, years, ranked, stability, concentration, read, sample)
