"""`study create` and `study show`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import growml
from growml.cli import STARTED, options
from growml.cli.output import format_widths, print_json, print_table
from growml.defaults import DEFAULT_PLUGINS, DEFAULT_TIME, DEFAULT_TRIAL_SECONDS, DEFAULT_TRIALS
from growml.units import format_count

if TYPE_CHECKING:
    from growml.study.results import StudyResult, TrialResult

app = Typer(help="Tune strategies for accuracy and size.", no_args_is_help=True)

FIT_DEFAULTS = {"arch": None, "recipe": "fast", "max_params": None, "image_size": None}


@app.command()
def create(
    name: Annotated[str | None, Argument(help="By default study-1, study-2 and so on.")] = None,
    plugins: Annotated[
        list[str] | None,
        Option(metavar="A,B", help=f"A strategy; repeat for more. By default {DEFAULT_PLUGINS}."),
    ] = None,
    data: Annotated[Path | None, Option(metavar="PATH", help=options.DATA_HELP)] = None,
    trials: Annotated[
        int | None, Option(metavar="N", help=f"For each strategy. By default {DEFAULT_TRIALS}.")
    ] = None,
    time: Annotated[str | None, Option(metavar="DURATION", help="For the whole command.")] = None,
    trial_time: Annotated[
        str | None,
        Option(
            metavar="DURATION",
            help=f"For each trial. By default a share of --time, or {DEFAULT_TRIAL_SECONDS:g}s.",
        ),
    ] = None,
    epochs: options.Epochs = None,
    max_params: options.MaxParams = None,
    arch: options.Arch = None,
    recipe: options.Recipe = "fast",
    settings: options.Settings = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    image_size: options.ImageSize = None,
    storage: options.Storage = None,
    json: options.Json = False,
) -> None:
    """Create a study, run its trials and print the Pareto front."""
    from growml.cli.progress import showing_progress

    with showing_progress() as report:
        study = growml.create_study(
            name,
            plugins=plugins or DEFAULT_PLUGINS,
            data=data,
            trials=trials,
            time=time,
            trial_time=trial_time,
            epochs=epochs,
            max_params=max_params,
            arch=arch,
            recipe=recipe,
            settings=options.parse_assignments(settings),
            seed=seed,
            device=device,
            image_size=image_size,
            storage=storage,
            report=report,
            started=STARTED,
        )
    _print_study(study, json)


@app.command()
def show(name: str, storage: options.Storage = None, json: options.Json = False) -> None:
    """Print a study's Pareto front."""
    _print_study(growml.load_study(name, storage), json)


def _print_study(study: "StudyResult", json: bool) -> None:
    if json:
        print_json(asdict(study))
        return
    finished = sum(trial.state == "complete" for trial in study.trials)
    print(f"Study {study.name}: {finished} of {len(study.trials)} trials finished.")
    if not study.pareto:
        return
    print("Pareto front (no other trial is both smaller and more accurate):")
    print_table(
        ("trial", "accuracy", "params", "widths", "plugins", "tuned settings"),
        (
            (
                str(trial.number),
                f"{trial.val_accuracy:.1%}",
                format_count(trial.params or 0),
                " + ".join(format_widths(widths) for widths in trial.widths or []),
                trial.plugins or "",
                " ".join(f"{k.partition('.')[2]}={trial.settings[k]:.3g}" for k in trial.tuned),
            )
            for trial in study.pareto
        ),
    )
    print(f"Their models are in {Path(study.models, 'trial-N')}.")
    print(f"Next, train the most accurate for longer: {_fit_command(study, study.pareto[-1])}")


def _fit_command(study: "StudyResult", trial: "TrialResult") -> str:
    stored = study.options
    words = ["growml", "fit", *filter(None, [stored["data"]]), "--plugins", trial.plugins or ""]
    for option, default in FIT_DEFAULTS.items():
        if stored[option] != default:
            words += [f"--{option.replace('_', '-')}", str(stored[option])]
    for key, value in trial.settings.items():
        # A tuned number of epochs suits the trial's length only.
        if key in stored["pinned"] or (key in trial.tuned and key not in stored["in_epochs"]):
            words += ["--set", f"{key}={value:.3g}"]
    longer = round(10 * (trial.seconds or 0))
    return shlex.join([*words, "--time", f"{longer}s" if longer > 120 else DEFAULT_TIME])
