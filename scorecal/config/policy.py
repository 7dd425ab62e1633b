"""The thresholds that turn tests into lights and decisions. Their values are in templates/policy.toml."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from scorecal.config.section import Section, Share

Size = Annotated[float, Field(ge=0)]


class Policy(Section):
    red_level: Share
    amber_level: Share
    adjust_p_values: bool
    material_gap: Size
    material_grade_gap: Size
    least_expected: Size
    least_expected_in_group: Size
    inconclusive_gap: Size
    asset_correlation: Annotated[float, Field(ge=0, le=0.99)]
    correlated_lights: Literal["long_run", "always", "never"]
    gini_amber: Share
    gini_red: Share
    least_gini: Annotated[float, Field(ge=0, lt=1)]
    psi_amber: Size
    psi_red: Size
    material_concentration: Size
    material_move: Size
    material_share: Size
    decision_level: Share
    least_new_defaults: Size
    slope_low: Share
    slope_high: Annotated[float, Field(gt=1)]
    material_bend: Size
    material_long_run_move: Size

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for lower, higher in (
            ("red_level", "amber_level"),
            ("gini_red", "gini_amber"),
            ("psi_amber", "psi_red"),
        ):
            if getattr(self, lower) > getattr(self, higher):
                raise ValueError(f"{lower} cannot be above {higher}.")
        return self
