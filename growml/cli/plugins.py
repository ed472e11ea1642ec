"""`plugins list`."""

from typing import TYPE_CHECKING, Any

from typer import Typer

import growml
from growml.cli import options
from growml.cli.output import print_json, print_table

if TYPE_CHECKING:
    from growml.plugin.settings import Number, Setting

app = Typer(help="See the installed strategies.", no_args_is_help=True)


@app.command("list")
def list_(recipe: options.Recipe = None, json: options.Json = False) -> None:
    """List each plugin with its hooks, its settings and the ranges that studies search."""
    from growml.training.recipes import find_recipe

    name = find_recipe(recipe or "fast").name
    plugins: list[dict[str, Any]] = [
        {
            "name": info.name,
            "package": info.package,
            "version": info.version,
            "summary": info.summary,
            "hooks": info.hooks,
            "settings": {
                f"{info.name}.{field}": _describe(setting, name)
                for field, setting in info.plugin.settings().items()
            },
        }
        for info in growml.list_plugins()
    ]
    if json:
        print_json(plugins)
        return
    for plugin in plugins:
        print(f"{plugin['name']} ({plugin['package']} {plugin['version']}): {plugin['summary']}")
        print(f"  hooks: {', '.join(plugin['hooks']) or 'none'}")
        rows = [
            (key, str(s["default"]), " to ".join(map(str, s["search"] or ["-"])), s["help"])
            for key, s in plugin["settings"].items()
        ]
        if rows:
            print_table(("setting", "default", "searched", ""), rows)
        print()


def _describe(setting: "Setting", recipe: str) -> dict[str, Any]:
    def plain(number: "Number") -> float | str:
        return str(number) if isinstance(number, growml.OfBudget) else number

    values = setting.values(recipe)
    search = values.search and [plain(end) for end in values.search]
    return {"default": plain(values.default), "search": search, "help": setting.help}
