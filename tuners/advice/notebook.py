"""Small pieces of HTML, which a notebook styles by its own theme."""

from collections.abc import Iterable

from jinja2 import Template
from markupsafe import Markup

from tuners.advice import listings, wording
from tuners.advice.prediction import Prediction
from tuners.advice.verdict import Recommendation, recommend
from tuners.advice.wording import Listing
from tuners.core.history import History
from tuners.errors import TunerError

_TABLE = Template(
    "<table><thead><tr>{% for title in header %}<th>{{ title }}</th>{% endfor %}</tr></thead>"
    "<tbody>{% for row in rows %}<tr>{% for cell in row %}"
    "<td{% if cell is not escaped and cell | string | length > 40 %} class='long'{% endif %}>"
    "{{ '%.6g' % cell if cell is float else cell }}</td>"
    "{% endfor %}</tr>{% endfor %}</tbody></table>",
    autoescape=True,
)


def table(listing: Listing) -> Markup:
    return Markup(_TABLE.render(listing._asdict()))


def block(parts: Iterable[str | Listing]) -> Markup:
    """Paragraphs and tables. The classes keep MathJax off names that hold dollar signs."""
    pieces = (table(p) if isinstance(p, Listing) else Markup("<p>{}</p>").format(p) for p in parts)
    return Markup('<div class="tex2jax_ignore mathjax_ignore">{}</div>').format(
        Markup().join(pieces)
    )


def prediction_html(prediction: Prediction) -> str:
    """What it holds by itself; a study's own view adds the control and the best measured trial."""
    opening, title, checks = [], "value", []
    if isinstance(prediction, Recommendation):
        opening, title = [_headline(prediction), wording.proof_line(prediction)], "recommended"
        checks = wording.finding_lines(prediction.findings, listings.MOST_ROWS)
    parameters = wording.parameter_listing({title: prediction.params})
    return str(
        block([*filter(None, opening), parameters, wording.metric_listing(prediction), *checks])
    )


def study_html(history: History) -> str:
    about = Markup("<b>Study</b> to {}: {}.").format(
        wording.aim(history.goals), wording.tally(history)
    )
    try:
        best = recommend(history)
    except TunerError:  # nothing has been read yet
        return str(block([about, wording.space_listing(history.space)]))
    return str(block([about, _headline(best), *listings.account(history, best)]))


def _headline(best: Recommendation) -> str:
    return Markup("<b>{}.</b> {}").format(wording.headline(best), best.reason)
