"""The stored formats reuse the package's own types, so a change to one of those must not pass unseen.

After a new format and its migration, renew the snapshot with  python -m tests.store.test_schemas.
"""

from pathlib import Path

from scorecal.store.calibrations import CALIBRATION
from scorecal.store.decisions import DECISION
from scorecal.store.log import APPROVAL
from scorecal.store.manifests import MANIFEST
from scorecal.store.overrides import SPREAD
from scorecal.store.results import RESULTS

SNAPSHOT = Path(__file__).with_name("schemas.txt")
KINDS = {
    "calibration": CALIBRATION,
    "results": RESULTS,
    "manifest": MANIFEST,
    "spread": SPREAD,
    "approval": APPROVAL,
    "decision": DECISION,
}


def leaves(node, definitions, path):
    """Each stored value by its path, with its type. A key that may be absent ends in a question mark."""
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        node = {} if name == "JsonValue" else definitions[name]
    if parts := node.get("anyOf") or node.get("allOf"):
        return [line for part in parts for line in leaves(part, definitions, path)]
    if "properties" in node:
        return [
            line
            for key, part in node["properties"].items()
            for line in leaves(
                part, definitions, f"{path}.{key}{'' if key in node.get('required', ()) else '?'}"
            )
        ]
    if isinstance(inner := node.get("items") or node.get("additionalProperties"), dict) and inner:
        return leaves(inner, definitions, f"{path}[]")
    return [f"{path}: {' '.join(node.get('enum', [node.get('type', 'any')]))}"]


def described():
    lines = []
    for name, kind in KINDS.items():
        schema = kind.schema.model_json_schema()
        lines += [f"{name} has format {kind.format}", *sorted(leaves(schema, schema.get("$defs", {}), name))]
    return lines


def test_no_stored_format_has_changed():
    assert described() == SNAPSHOT.read_text().splitlines()


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(described()) + "\n")
