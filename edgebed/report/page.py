"""The report: one HTML file that opens offline."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from edgebed.report.figures import figures
from edgebed.report.headlines import headlines, number
from edgebed.report.style import rendered, styled
from edgebed.runs.folder import Run
from edgebed_core.errors import BadInput, RunFailed
from edgebed_core.files import write_bytes

NAMED_ROLES = 100  # past this, only the missing ones are
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 1100px; margin: 1.5em auto; padding: 0 1em }
h1 { font-size: 1.5em } h2 { font-size: 1.05em; margin: 1.2em 0 .3em }
table { border-collapse: collapse } th, td { text-align: left; vertical-align: top; padding: .15em 1.2em .15em 0 }
.figures { display: flex; flex-wrap: wrap; gap: 0 2em } .figures svg { max-width: 100%; height: auto }
.role { display: inline-block; margin: 2px; padding: 0 .5em; border-radius: 4px; background: #d9ecf7; font-size: .85em }
.missing { background: #cc3311; color: #fff; text-decoration: line-through }
pre { background: #f5f5f5; padding: 1em; overflow-x: auto; font-size: .8em }
"""


def document(title: str, body: str, script: str = "") -> str:
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">'
        f"<style>{_STYLE}</style></head>\n<body><main>{body}</main>{script}</body></html>\n"
    )


def table(rows: Iterable[Sequence[Any]], header: Sequence[str] = ()) -> str:
    """Without a header, the first cell of each row is one."""
    top = "".join(f"<th>{escape(name)}</th>" for name in header)
    tags = ["td" if header else "th", *["td"] * 20]
    lines = ("".join(f"<{tag}>{escape(str(cell))}</{tag}>" for tag, cell in zip(tags, row)) for row in rows)
    return "<table>" + "".join(f"<tr>{line}</tr>\n" for line in (top, *lines) if line) + "</table>"


def gallery(drawn: Iterable[tuple[str, bytes]]) -> str:
    """Titled SVG figures, inline."""
    items = (f"<section><h2>{escape(title)}</h2>{svg[svg.index(b'<svg') :].decode()}</section>" for title, svg in drawn)
    return f'<div class="figures">{"".join(items)}</div>'


def body(run: Run, keep: Sequence[str] = ()) -> str:
    """What the report and the live page share. Figures are also saved, in each of the formats in `keep`."""
    summary, overview, drawn = run.summary, run.overview, []
    with styled():
        for name, title, axes in figures(summary, overview):
            files = {kind: rendered(axes, kind) for kind in dict.fromkeys(("svg", *keep))}
            drawn.append((title, files["svg"]))
            for kind in keep:
                (run.path / "figures").mkdir(exist_ok=True)
                write_bytes(run.path / "figures" / f"{name}.{kind}", files[kind])
    parts = [f"<h1>edgebed run {escape(run.path.resolve().name)}</h1>", table(headlines(summary)), gallery(drawn)]
    if rows := overview["decision"]:
        when = "{phase} episode {episode}, round {round}".format(**rows[0])
        parts.append(f"<h2>The controller's latest decision ({escape(when)})</h2>")
        header = ("Client", "Trains", "Band (units)", "CPU (units)", "Delay (s)", "Battery (J)", "Outcome")
        cells = [
            (
                r["client"],
                "at the server" if r["offloaded"] else "locally",
                r["bandwidth_units"],
                r["cpu_units"],
                number(r["delay_s"]),
                number(r["battery_j"]),
                r["outcome"],
            )
            for r in rows
        ]
        parts.append(table(cells, header))
    return "\n".join([*parts, _alive(summary, overview["roles"])])


def _alive(summary: dict[str, Any], roles: list[str]) -> str:
    missing = {each["role"] for each in summary["missing"] if each["to_slot"] is None}
    named = [role for role in roles if role in missing or len(roles) <= NAMED_ROLES]
    chips = " ".join(f'<span class="role{" missing" * (role in missing)}">{escape(role)}</span>' for role in named)
    return f"<h2>Who is alive: {len(roles) - len(missing)} of {len(roles)}</h2><p>{chips}</p>"


def _audit(run: Run) -> str:
    if not (run.path / "audit.json").exists():
        return "<h2>Audit</h2><p>Not audited yet: run <code>edgebed audit</code> on this folder.</p>"
    parts = ["<h2>Audit</h2>"]
    for name, claim in run.read_json("audit.json")["claims"].items():
        evidence = "".join(f"<li>{escape(line)}</li>" for line in claim["evidence"])
        parts.append(f"<p><b>{escape(name.capitalize())}: {escape(claim['verdict'])}</b></p><ul>{evidence}</ul>")
    return "".join(parts)


def write_report(run: Run, formats: Sequence[str] = ("svg",)) -> None:
    try:
        settings = escape((run.path / "scenario.toml").read_text(encoding="utf-8"))
        versions = escape(", ".join(f"{name} {each}" for name, each in run.summary["versions"].items()))
        folded = f"<details><summary>scenario.toml</summary><pre>{settings}</pre></details>"
        tail = f"<h2>Settings</h2><p>{versions}</p>{folded}"
        page = document(f"edgebed run {run.path.resolve().name}", body(run, formats) + _audit(run) + tail)
        write_bytes(run.path / "report.html", page.encode())
    except OSError as error:
        raise RunFailed(f"cannot write the report in {run.path}: {error.strerror}; the results are intact") from error
    except (KeyError, TypeError, IndexError) as error:
        raise BadInput(f"{run.path} is damaged: its summary or overview lacks {error}") from error
