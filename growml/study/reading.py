"""Reads studies straight from Optuna's tables, which is many times quicker than through Optuna."""

import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from growml.errors import GrowmlError, require_format, unknown
from growml.study.database import Database, connected
from growml.study.results import StudyResult, TrialResult
from growml.study.spec import FORMAT, KEY, StudySpec


@dataclass(frozen=True)
class StudySummary:
    name: str
    strategies: list[str]
    # How many trials are in each state.
    trials: dict[str, int]
    best_val_accuracy: float | None


def load_study(name: str, storage: str | None = None) -> StudyResult:
    """Reads a study from `storage`, by default the SQLite file under the working directory."""
    with connected(storage) as database:
        return read_study(database, name)


def list_studies(storage: str | None = None) -> list[StudySummary]:
    with connected(storage) as database:
        if not (specs := stored_specs(database)):
            return []
        tallies = database.rows(
            "SELECT study_name, state, COUNT(*), MAX(value) FROM studies "
            "JOIN trials USING (study_id) "
            "LEFT JOIN trial_values v ON v.trial_id = trials.trial_id AND objective = 0 "
            "GROUP BY study_name, state"
        )
    return [
        StudySummary(
            name,
            [strategy.name for strategy in _parsed(name, stored).strategies],
            {state.lower(): count for study, state, count, _ in tallies if study == name},
            next((row[3] for row in tallies if row[:2] == (name, "COMPLETE")), None),
        )
        for name, stored in specs.items()
    ]


def stored_specs(database: Database) -> dict[str, str]:
    """The JSON of each study that growml made, by name."""
    if not database.has_studies:
        return {}
    rows = database.rows(
        "SELECT study_name, value_json FROM studies JOIN study_system_attributes USING (study_id) "
        "WHERE key = :key ORDER BY study_id",
        key=KEY,
    )
    return {row[0]: row[1] for row in rows}


def require_studies(database: Database) -> dict[str, str]:
    if not (specs := stored_specs(database)):
        raise GrowmlError(f"There are no studies in {database}. Run 'growml study create'.")
    return specs


def read_study(database: Database, name: str) -> StudyResult:
    specs = require_studies(database)
    if name not in specs:
        raise unknown("study", name, specs)
    spec = _parsed(name, specs[name])
    rows = database.rows(
        "SELECT number, state, value_json FROM studies JOIN trials USING (study_id) "
        "JOIN trial_system_attributes USING (trial_id) "
        "WHERE study_name = :name AND key = :key ORDER BY number",
        name=name,
        key=KEY,
    )
    # Optuna's state is the one that counts, as it is written last.
    records = [json.loads(text) | {"number": n, "state": state.lower()} for n, state, text in rows]
    return StudyResult(name, spec, TypeAdapter(list[TrialResult]).validate_python(records))


def _parsed(name: str, stored: str) -> StudySpec:
    document = json.loads(stored)
    require_format(f"'{name}'", "study", document["format"], FORMAT)
    return TypeAdapter(StudySpec).validate_python(document)
