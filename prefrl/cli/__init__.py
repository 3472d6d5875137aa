"""The command line. Commands import the library only when they run, so that help is quick."""

import click

from prefrl.cli.analyze import analyze
from prefrl.cli.apply import apply
from prefrl.cli.check import check
from prefrl.cli.compose import compose
from prefrl.cli.duel import duel
from prefrl.cli.evaluate import evaluate
from prefrl.cli.export import export
from prefrl.cli.fit import fit
from prefrl.cli.options import Commands, plugin_options
from prefrl.cli.plugins import plugins
from prefrl.cli.report import report
from prefrl.cli.reproduce import reproduce
from prefrl.cli.resume import resume
from prefrl.cli.sweep import sweep


@click.group(
    cls=Commands,
    commands=[
        compose,
        resume,
        evaluate,
        apply,
        duel,
        fit,
        analyze,
        sweep,
        report,
        export,
        reproduce,
        plugins,
        check,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="prefrl")
@plugin_options
def main() -> None:
    """Reinforcement learning from preferences, composed from plugins.

    Start with: prefrl compose --learner bsad --oracle bt
    """
