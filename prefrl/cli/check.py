"""prefrl check"""

import click

import prefrl
from prefrl.cli import options
from prefrl.views.blocks import Facts


@click.command()
@click.argument("name")
@options.plugin_options
def check(name: str) -> None:
    """Test that a component keeps its protocol.

    NAME is a spec, so a component that needs parameters can be given them.
    """

    lines, failed = [], 0
    for case in prefrl.testing.checks(name):
        try:
            remark = case()
        except AssertionError as failure:
            failed += 1
            lines.append(("FAILED", f"{case.name}: {failure}"))
        else:
            lines.append(("passed", f"{case.name}: {remark}" if remark else case.name))
    if not lines:
        options.show(f"{name} loads. It makes no comparisons that a check could ask for.")
        return
    verdict = f"{failed} of {len(lines)} checks failed" if failed else "all passed"
    options.show(Facts(lines), f"{name}: {verdict}.")
    if failed:
        raise SystemExit(1)
