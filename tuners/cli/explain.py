"""`tuners explain`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from tuners.cli.own_code import BOUNDS_HELP, parse_function, parse_method, refuse_idle_bounds
from tuners.cli.shared import Name, open_study, say, unmasked
from tuners.errors import TunerError
from tuners.files import check_outputs


def explain(
    path: Annotated[
        str | None,
        typer.Argument(
            metavar="[STUDY]",
            help="Your own study, in place of a test function.",
            callback=unmasked,
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The picture: .png, .svg, .pdf or .gif.")
    ] = Path("explain.png"),
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-m",
            help="ei, ucb, thompson or ids; or else cem, ga or pso. Repeat it to compare.",
        ),
    ] = None,
    function: Annotated[
        str | None,
        typer.Option(
            help="Such as levy-1, or your own file.py:function. [default: forrester, or gramacy]"
        ),
    ] = None,
    bounds: Annotated[list[str] | None, typer.Option(help=BOUNDS_HELP)] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Or generations.")] = None,
    initial: Annotated[
        int | None, typer.Option(help="Observations before the first step. [default: 1]")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="[default: 0]")] = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", help="Of STUDY, to slice along; two for a population."),
    ] = None,
    name: Name = None,
) -> None:
    """Draw how a method chooses its trials, on a test function or in your own study."""
    from tuners import methods, plots
    from tuners.benchmarks.rivals import is_sampler

    check_outputs(output)
    refuse_idle_bounds([function or ""], bounds)
    named = [parse_method(text) for text in method or ()]
    if any(map(is_sampler, named)):
        raise TunerError("An Optuna sampler shows nothing of its choice. Race it with compare.")
    chosen = [*map(methods.resolve, named)]
    given = {"steps": steps, "initial": initial, "seed": seed}
    settings = {key: value for key, value in given.items() if value is not None}
    if path is None and (parameter or name):
        raise TunerError("--parameter and --name need a STUDY; give its file, or leave them out.")
    if path is not None and (function or settings or len(chosen) > 1):
        raise TunerError("With a STUDY, give only --parameter, --output and at most one --method.")

    problem = function and parse_function(function, bounds)
    if path is not None:
        plots.save(_own_study(open_study(path, name), parameter, *chosen), output)
    elif chosen and isinstance(chosen[0], methods.population.Population):
        if initial is not None:
            raise TunerError("--initial is for GP methods; set a population as 'ga size=30'.")
        last = steps or 12
        generations = sorted({1, max(1, last // 4), max(1, last // 2), last})
        surface = problem or "gramacy"
        figure = plots.plot_populations(surface, chosen, generations=generations, seed=seed or 0)
        plots.save(figure, output)
    elif output.suffix.lower() == ".gif":
        plots.animate_steps(output, problem or "forrester", chosen or ["ei"], **settings)
    elif len(chosen) > 1:
        plots.save(plots.plot_acquisitions(problem or "forrester", chosen, **settings), output)
    else:
        plots.save(plots.plot_steps(problem or "forrester", *chosen, **settings), output)
    say(f"Wrote {output}.")


def _own_study(study: Any, parameters: list[str] | None, method: Any = None) -> Any:
    from tuners import plots
    from tuners.methods.population import Population

    if method is None and isinstance(study.method, Population):
        axes = plots.plot_population(study, parameters or None)
        return plots.axis.legend_above(axes)
    if parameters and len(parameters) > 1:
        raise TunerError("A slice runs along one parameter; give --parameter once.")
    return plots.plot_acquisition(study, *parameters or (), method=method)[0]
