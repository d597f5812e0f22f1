"""The pages as headless Chromium lays them out, in a wide window and on a phone."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from report_studies import HOSTILE, campaign

from tuners import report

CHROMIUM = shutil.which("chromium")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
WIDTHS = (340, 1100)
MEASURE = """<pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({name, width, contentDocument: page}) => ({
    name,
    width: +width,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map(image => [image.naturalWidth, image.width]),
    clipped: [...page.querySelectorAll(".scroll")]
      .filter(box => box.scrollWidth > box.clientWidth).length,
    scripts: page.scripts.length,
    fetched: page.defaultView.performance.getEntriesByType("resource").length,
    verdictBottom: page.querySelector(".verdict").getBoundingClientRect().bottom,
    text: page.body.textContent,
  })))
</script>"""

pytestmark = pytest.mark.skipif(
    not (CHROMIUM or os.environ.get("CI")), reason="needs chromium on PATH"
)


def test_pages_fit_the_window_and_show_every_picture_and_name(pages, tmp_path):
    weighty = {f"{n} weights": campaign(days=2, weights=n, method="random") for n in (6, 7, 14)}
    pages = pages | {name: report.render(study) for name, study in weighty.items()}
    assert CHROMIUM, "CI must install chromium"
    frames = [
        f'<iframe name="{name}" width="{width}" srcdoc="{html.escape(page)}"></iframe>'
        for name, page in pages.items()
        for width in WIDTHS
    ]
    harness = tmp_path / "harness.html"
    harness.write_text(f'<meta charset="utf-8">{MEASURE}{"".join(frames)}', encoding="utf-8")
    command = [CHROMIUM, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium refuses to start as root without it
    dom = subprocess.run(
        [*command, harness.as_uri()], capture_output=True, check=True, timeout=120, encoding="utf-8"
    ).stdout
    views = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))

    assert len(views) == len(frames)
    for view in views:
        assert (view["overflow"], view["scripts"], view["fetched"]) == (0, 0, 0), view["name"]
        assert view["verdictBottom"] < 640, "the verdict is on the first screen"
        assert view["width"] < 1000 or not view["clipped"], f"{view['name']} clips a table"
        assert len(view["images"]) >= (0 if view["name"] == "untold" else 8)
        for natural, shown in view["images"]:
            assert natural > 0, "a picture did not decode"
            assert shown > 0.6 * natural, "a picture shrank past reading"
        if view["name"] == "odd_names":
            assert all(name in view["text"] for name in ("点赞权重", "وزن المشاركة", HOSTILE))
