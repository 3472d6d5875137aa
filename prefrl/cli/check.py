"""prefrl check"""

import click

from prefrl.cli import options


@click.command()
@click.argument("name")
@options.plugin_options
def check(name: str) -> None:
    """Test that a component keeps its protocol.

    NAME is a spec, so a component that needs parameters can be given them.
    """
    from prefrl.cli.terminal import facts, show
    from prefrl.testing import checks

    lines, failed = [], 0
    for case in checks(name):
        try:
            remark = case()
        except AssertionError as failure:
            failed += 1
            lines.append(("FAILED", f"{case.name}: {failure}"))
        else:
            lines.append(("passed", f"{case.name}: {remark}" if remark else case.name))
    if not lines:
        show(f"{name} loads. It makes no comparisons that a check could ask for.")
        return
    show(facts(lines))
    show(
        f"\n{name}: {failed} of {len(lines)} checks failed." if failed else f"\n{name}: all passed."
    )
    if failed:
        raise SystemExit(1)
