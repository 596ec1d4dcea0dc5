"""The load tester's HTML report in headless Chromium. `./dev check report FILE.png` also saves a screenshot."""
# apt: chromium

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness.bots import Bots
from harness.browser import Browser
from harness.process import ANY_PORT, BIN, Server, build, output, require

MARKUP = """</title></svg>"'><img src=x onerror=alert(1)><script>document.title = 'ran'</script>&amp;"""


def texts(page: Browser, selector: str) -> Any:
    return page.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.textContent)")


def check_figures(page: Browser, report: Any) -> None:
    require(texts(page, "#verdict") == ["Passed"], "the verdict is wrong")
    tiles = dict(zip(texts(page, "dt"), texts(page, "dd")))
    require(tiles["Calls"] == f"{report['calls']:,}" and tiles["Errors"] == "0", f"the totals are {tiles}")
    require(abs(float(tiles["Max"].removesuffix(" ms").replace(",", "")) - report["max_ms"]) <= 1, "Max is wrong")
    counts = dict(zip(texts(page, "#calls td:nth-child(1)"), texts(page, "#calls td:nth-child(2)")))
    for name, series in report["types"].items():
        require(counts[name] == f"{series['count']:,}", f"the table has {counts}")


def check_charts(page: Browser, report: Any) -> None:
    titles = texts(page, "figcaption b")
    require({"Call latency, ms", "broadcast, ms", "Connections"} <= set(titles), f"the charts are {titles}")
    require(page.evaluate("""[...document.querySelectorAll('.line')].every(line => {
        const box = line.getBBox(), view = line.ownerSVGElement.viewBox.baseVal;
        return box.width > view.width / 2 && box.y >= 0 && box.y + box.height <= view.height &&
               getComputedStyle(line).stroke !== 'none';
    })"""), "a line is missing, or outside its chart")

    # The peak of the first line must be drawn over the interval that holds the pause, and hovering must name it.
    hover = page.evaluate("""(() => {
        const line = document.querySelector('.line'), steps = [...Array(2000).keys()];
        const points = steps.map(step => line.getPointAtLength(line.getTotalLength() * step / steps.length));
        const peak = points.reduce((a, b) => b.y < a.y ? b : a).matrixTransform(line.getScreenCTM());
        return document.elementFromPoint(peak.x, peak.y + 20).textContent;
    })()""")
    peaks = [point["calls"]["max_ns"] for point in report["timeline"]]
    worst = peaks.index(max(peaks))
    require(hover.startswith(f"{worst * report['interval_ns'] / 1e9:g} s\nmax: "), f"the peak says {hover!r}")


def check_names_stay_text(page: Browser, report: Any, folder: Path) -> None:
    report["urls"] = report["generator"]["warnings"] = [MARKUP]
    report["types"][MARKUP] = report["types"]["samples.echo.Echo"]
    report["measures"][MARKUP] = report["measures"]["broadcast"]
    report["incidents"][MARKUP] = 1
    (folder / "named.json").write_text(json.dumps(report))
    output(BIN / "echo-bots", "--merge", folder / "named.json", "--html", folder / "named.html", "--max", "errors=1",
           "--min", f"{MARKUP}:count=1")
    page.open((folder / "named.html").as_uri())
    for place in ("#headline", ".note", "figcaption", "#calls", "#measures", "#errors", "#thresholds"):
        require(any(MARKUP in text for text in texts(page, place)), f"{place} does not show the name as it is")
    require(not texts(page, "img, script"), "a name became markup")


def main() -> None:
    build("echo-server", "echo-bots")
    with Server(BIN / "echo-server", *ANY_PORT) as server, tempfile.TemporaryDirectory() as folder:
        bots = Bots(server, Path(folder), "--bots 1000 --rate 5000 --ramp-up 3s --duration 7s --scenario echo=9 "
                    "--scenario room --room-size 200 --max p50=250ms")
        bots.pause(server.process.pid, at_second=6, seconds=0.4)
        report = bots.finish()
        with Browser(1168, 1010) as page:
            page.open(bots.html.as_uri())
            if len(sys.argv) > 1:
                page.screenshot(Path(sys.argv[1]))
            check_figures(page, report)
            check_charts(page, report)
            check_names_stay_text(page, report, Path(folder))
            require(len(page.requests) == 2, f"the pages asked for {page.requests}")
            require(not page.errors, f"the browser reported {page.errors}")
    print("OK")


if __name__ == "__main__":
    main()
