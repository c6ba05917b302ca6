"""`--model` and the models' own flags, as the registry has them."""

from collections import defaultdict
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from dcc._utils.errors import InputError
from dcc.models import registry
from dcc.models.spec import Flag, ModelSpec

if TYPE_CHECKING:
    from dcc.matrix.matrix import Matrix


class ModelCommand(click.Command):
    """Its options are looked up when it runs, so that they include any model registered since."""

    def get_params(self, context: click.Context) -> list[click.Parameter]:
        fixed = super().get_params(context)
        return [*fixed[:2], *_model_options(tuple(registry.specs().values())), *fixed[2:]]


@cache
def _model_options(specs: tuple[ModelSpec, ...]) -> list[click.Option]:
    models = click.Choice([spec.name for spec in specs], case_sensitive=False)
    options = [click.Option(["--model"], type=models, help="[default: one that suits the input]")]
    # Several models may take one flag, each in its own sense.
    takers: dict[str, dict[Flag, list[str]]] = defaultdict(lambda: defaultdict(list))
    for spec in specs:
        for flag in spec.flags:
            takers[flag.name][flag].append(spec.name)
    for name, senses in takers.items():
        text = " ".join(f"{', '.join(names)}: {flag.help}." for flag, names in senses.items())
        kind = _type_of(list(senses))
        options.append(click.Option([_spelled(name)], type=kind, is_flag=kind is bool, default=None, help=text))
    bases = [
        f"{spec.name}: the model that the other flags describe; {spec.default_base} by default."
        for spec in specs
        if spec.default_base
    ]
    options.append(click.Option(["--base"], type=models, help=" ".join(bases)))
    options.append(click.Option(["--random-state", "--seed"], type=int, help="The seed. [default: 0]"))
    return options


def _type_of(flags: list[Flag]) -> Any:
    kinds = [flag.kind for flag in flags]
    choices = [kind for kind in kinds if isinstance(kind, tuple)]
    if len(choices) == len(kinds):
        return click.Choice(list(dict.fromkeys(choice for kind in choices for choice in kind)))
    # Where models disagree, `estimator_for` converts the text.
    return kinds[0] if len(set(kinds)) == 1 else str


def suited_model(matrix: "Matrix", options: dict[str, Any], has_batches: bool) -> tuple[str, str]:
    """A model's name, and why. Flags that only PONEOCC takes choose it."""
    from dcc.matrix.folding import has_layers

    if has_layers(matrix.columns):
        return "Triclustering", "the input has layers"
    if matrix.columns.categories or matrix.is_network:
        return "NBCC", "the input is a network" if matrix.is_network else "the table has categories"
    if has_batches:
        return "NBCC", "there are batches"
    if not options.keys() <= {"random_state", *(flag.name for flag in registry.specs()["NBCC"].flags)}:
        return "PONEOCC", "of the flags given"
    if matrix.absent or (next(matrix.blocks()).values == 0).mean() > 0.5:
        return "NBCC", "the input is sparse"
    return "PONEOCC", "the input is a dense table"


def estimator_for(name: str, options: dict[str, Any]) -> Any:
    """The model that the given flags describe."""
    spec = registry.specs()[name]
    kinds = {flag.name: flag.kind for flag in spec.flags} | {"random_state": int}
    arguments, others = {}, {}
    for option, value in options.items():
        if option not in kinds:
            others[option] = value
        elif isinstance(kinds[option], tuple):
            arguments[option] = value
        else:
            arguments[option] = click.types.convert_type(kinds[option]).convert(value, None, None)
    if spec.default_base:
        arguments["base"] = estimator_for(others.pop("base", spec.default_base), others)
    elif others:
        raise InputError(f"{_spelled(min(others))} does not apply to {name}.")
    return registry.model_class(name)(**arguments)


def _spelled(option: str) -> str:
    return f"--{option.replace('_', '-')}"
