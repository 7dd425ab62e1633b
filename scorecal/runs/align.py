"""Aligning calibrations on scales as users give them, which may mean reading a file."""

from collections.abc import Mapping

from scorecal.alignment import Alignment
from scorecal.config.tables import Grades, master_scale
from scorecal.core.calibration import Calibration
from scorecal.core.errors import ScorecalError
from scorecal.core.scales import MasterScale, PointsScale


def align(
    cards: Mapping[str, Calibration], *, points: PointsScale | None = None, grades: Grades | None = None
) -> Alignment:
    """Put calibrated cards on common scales.

    Args:
        cards: Calibrations by name.
        points: The common points scale. By default it is the cards' own, or else 600 at 50:1 with a PDO of 20.
        grades: The master scale, as `master_scale` takes it. By default it is the cards' own, or the shipped one.

    Returns:
        The alignment, with its crosswalk, and its `cards` on the common scales.

    Raises:
        ScorecalError: `cards` is not a mapping of calibrations, or the master scale cannot be read.

    Examples:
        >>> import scorecal as sc
        >>> app, bureau = sc.PointsScale(600, 50, 20), sc.PointsScale(700, 50, 40)
        >>> aligned = sc.align({"app": app.calibration(), "bureau": bureau.calibration()})
        >>> round(aligned.pdo["bureau"])
        40
    """
    if (
        not isinstance(cards, Mapping)
        or not cards
        or not all(isinstance(c, Calibration) for c in cards.values())
    ):
        raise ScorecalError(
            'Give the cards by name, each a calibration:  align({"app": cal, "bureau": other}).'
        )
    common, scale = common_scales(cards, points, grades)
    on_scales = {
        name: card.on_scales(points=common, grades=None if card.assigned else scale)
        for name, card in cards.items()
    }
    return Alignment(on_scales, common, scale)


def common_scales(
    cards: Mapping[str, Calibration], points: PointsScale | None, grades: Grades | None
) -> tuple[PointsScale, MasterScale]:
    """The scales that were given, or else the first that a card is on, or else the usual ones."""
    points = points or next((card.points for card in cards.values() if card.points), PointsScale())
    if grades is None:
        ordered = sorted(cards.values(), key=lambda card: not card.assigned)
        grades = next((card.grades for card in ordered if card.grades), None)
    return points, master_scale(grades)
