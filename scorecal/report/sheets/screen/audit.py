"""Audit: the hashes, versions and settings from which the run can be repeated."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from scorecal.report.content import Block, Facts, Sheet
from scorecal.report.sheets.context import Report, source_name


def audit(r: Report) -> Sheet:
    run, files = r.results.run, r.results.data.files
    about = ([(r.words("column.run"), run.name)] if run.name else []) + [
        (r.words("audit.created"), run.created)
    ]
    samples = (file for card in r.cards.values() if card.development for file in card.development.files)
    files = list(
        dict.fromkeys([*files, *(file for join in r.results.data.joins for file in join.files), *samples])
    )
    hashes = [(source_name(file.name), file.sha256) for file in [*files, run.config_file] if file]
    hashes.append((r.words("audit.resolved"), run.config_sha256))
    for name, card in r.cards.items():
        hashes.append((r.words("audit.sample", card=r.label(name)), card.fingerprint))
        file = r.words("audit.given", card=r.label(name)) if r.given else card.calibration
        hashes.append((file, run.calibrations[name]))
        if card.approved and not r.given:
            hashes.append((r.words("audit.approved", card=r.label(name)), card.approved.sha256))
    sections = r.config.model_dump(mode="json")
    for unused in ("portfolio", "margins", "impact", "output") if r.given else ():
        del sections[unused]
    sections |= {f"cards.{name}": card for name, card in sections.pop("cards").items()}
    for name in r.cards if r.given else ():
        sections[f"cards.{name}"]["method"] = r.calibrations[name].method
    blocks: list[Block] = [
        Facts([*about, *run.versions.items()]),
        r.heading("audit.hashes"),
        Facts(hashes),
        *([r.note("audit.no_files")] if not r.results.data.files else []),
        *([r.note("audit.verify")] if run.name else []),
        r.heading("audit.resolved"),
        Facts(list(_settings(sections))),
        r.note("audit.unset"),
    ]
    return r.sheet("audit", blocks, screen=True, tab="muted")


def _settings(sections: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for section, settings in sections.items():
        for key, value in (settings or {}).items():
            if isinstance(value, dict):
                value = {
                    name: part for name, part in value.items() if part is not False and part not in (None, [])
                }
            if value not in (None, "", [], {}):
                yield (
                    f"{section}.{key}",
                    value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
                )
