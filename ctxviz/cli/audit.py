"""`ctxviz audit`: check every link, and say what is wrong."""

import sys
from pathlib import Path

import click

from ctxviz.analysis.audit import Audit
from ctxviz.analysis.findings import Finding
from ctxviz.analysis.must_keep import with_must_keep
from ctxviz.analysis.settling import settled_audits
from ctxviz.cli.output import note, say, say_json
from ctxviz.cli.shared import json_option, progress_bars, short_lived
from ctxviz.sources import Source
from ctxviz.trail.text import count
lazy from ctxviz.views.report import write_report  # Plotly and the templates are slow to load.

_SHOWN_OF_A_KIND = 10


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option(
    "--must-keep", multiple=True, metavar="TEXT", help="Fail if it is ever out of reach. Repeatable."
)
@click.option("--thread", help="The trail for --must-keep and --html, or the thread to read from Postgres.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write a report to this file.")
@click.option("--show-keys", is_flag=True, help="Do not mask key-like strings in that report.")
@json_option
@short_lived()
def command(
    paths: tuple[str, ...],
    must_keep: tuple[str, ...],
    thread: str | None,
    html: Path | None,
    show_keys: bool,
    as_json: bool,
) -> None:
    """Check that every preview and summary still leads to its record.

    PATH is a folder, anything that contains folders, an archive, a single file or a URL.
    """
    source = Source(paths, thread=thread)
    with progress_bars() as progress:
        audits = with_must_keep(settled_audits(lambda: source.require(progress), progress), must_keep, thread)
    if html:
        write_report(html, audits, thread, masked=not show_keys)
        note(f"Wrote {html}")
    if as_json:
        say_json({"folders": (_as_json(audit) for audit in audits)})
    else:
        for audit in audits:
            _say_audit(audit)
    sys.exit(any(audit.problems for audit in audits) * 1)


def _as_json(audit: Audit) -> dict[str, object]:
    return {
        "path": audit.folder.path,
        "verdict": audit.verdict,
        "records": len(audit.folder.records),
        "links": [
            {
                "kind": link.kind,
                "record": link.record,
                "status": link.status,
                "checked_by": link.proof or None,
            }
            for link in audit.links
        ],
        "history": {
            name: {"sections": len(history.sections), "messages": sum(map(len, history.sections))}
            for name, history in audit.histories.items()
        },
        "problems": (_finding_json(finding) for finding in audit.problems),
        "warnings": (_finding_json(finding) for finding in audit.warnings),
        "not_checked": audit.not_checked,
        "unreferenced": audit.unreferenced,
        "threads": [trail.id for trail in audit.folder.own_trails],
    }


def _finding_json(finding: Finding) -> dict[str, object]:
    rule = finding.rule
    return {
        "code": finding.code,
        "record": finding.record,
        "message": finding.message,
        "evidence": finding.evidence,
        "tokens": finding.tokens,
        "line": finding.line or None,
        "thread": finding.thread or None,
        "call": finding.call or None,
        "differences": [difference._asdict() for difference in finding.differences],
        "cause": rule.cause,
        "remedy": rule.remedy,
    }


def _say_audit(audit: Audit) -> None:
    say(audit.folder.path, "cyan")
    say(audit.verdict, "red" if audit.problems else "green")
    say(audit.contents)
    by_code: dict[str, list[Finding]] = {}
    for finding in audit.findings:
        by_code.setdefault(finding.code, []).append(finding)
    for code, findings in by_code.items():
        first = findings[0]
        label, colour = ("PROBLEM", "red") if first.is_problem else ("warning", "yellow")
        say(f"\n{label} {code}: {first.rule.title}", colour)
        for finding in findings[:_SHOWN_OF_A_KIND]:
            say(
                f"  {finding.message}"
                + f" About {finding.tokens:,} tokens are at stake." * bool(finding.tokens)
            )
            for line in finding.evidence:
                say(f"    {line}")
            for number, expected, found in finding.differences:
                place = f"line {number:,}" if number else "size"
                say(f"    {place}, expected: {expected}\n    {place}, found:    {found}")
        if len(findings) > _SHOWN_OF_A_KIND:
            say(f"  and {count(len(findings) - _SHOWN_OF_A_KIND, 'other')}, which --json lists.")
        say(f"  Likely cause: {first.rule.cause}\n  Remedy: {first.rule.remedy}")
    if audit.not_checked:
        say("\nNot checked:\n" + "\n".join(f"  {line}" for line in audit.not_checked))
    say()
