"""Small pieces of HTML, which a notebook styles by its own theme."""

from collections.abc import Iterable

from jinja2 import Template
from markupsafe import Markup

from tuners.advice import wording
from tuners.advice.prediction import Prediction
from tuners.advice.verdict import Recommendation, recommend
from tuners.advice.wording import Listing
from tuners.core.history import History
from tuners.errors import TunerError

_TABLE = Template(
    "<table><thead><tr>{% for title in header %}<th>{{ title }}</th>{% endfor %}</tr></thead>"
    "<tbody>{% for row in rows %}<tr>{% for cell in row %}"
    "<td{% if cell | string | length > 40 %} class='long'{% endif %}>"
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
    return str(block(_prediction_parts(prediction, None)))


def study_html(history: History) -> str:
    about = Markup("<b>Study</b> to {}: {}.").format(
        wording.aim(history.goals), wording.tally(history)
    )
    try:
        rest = _prediction_parts(recommend(history), history)
    except TunerError:  # nothing has been read yet
        rest = [wording.space_listing(history.space)]
    return str(block([about, *rest]))


def _prediction_parts(prediction: Prediction, history: History | None) -> list[str | Listing]:
    parts: list[str | Listing] = []
    title = "value"
    if isinstance(prediction, Recommendation):
        parts.append(Markup("<b>Verdict: {}.</b> {}").format(prediction.verdict, prediction.reason))
        title = "recommended"
    control, goals = (history.space.control, history.goals) if history else (None, None)
    parts.append(wording.parameter_listing({title: prediction.params, "control": control}))
    parts.append(wording.metric_listing(prediction, goals))
    return parts
