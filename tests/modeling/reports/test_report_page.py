import pandas as pd
from bs4 import BeautifulSoup

from modeling.reports import page
from modeling.reports.charts import label_log_axis, new_chart, png

MARKUP = '<script>alert("x")</script> & "quotes" {braces}'


def parse(html):
    return BeautifulSoup(html, "html.parser")


def test_outside_text_stays_text_in_every_block():
    blocks = [
        page.heading(MARKUP),
        page.paragraph(MARKUP),
        page.note(MARKUP),
        page.bullets([MARKUP]),
        page.facts({MARKUP: MARKUP}),
        page.figure(b"", MARKUP),
        page.table(pd.DataFrame({MARKUP: [MARKUP]}), MARKUP),
    ]
    document = parse(page.render_page(MARKUP, blocks, simulated=False, subtitle=MARKUP, credits=[MARKUP]))
    assert document.find("script") is None
    assert document.img["alt"] == MARKUP
    assert document.body.get_text().count(MARKUP) == 13


def test_only_simulated_pages_carry_the_label():
    assert "Simulated data." in parse(page.render_page("Rents", [], simulated=True)).header.text
    assert "imulated" not in parse(page.render_page("Rents", [], simulated=False)).body.text


def test_table_formats_numbers_dates_and_gaps():
    frame = pd.DataFrame(
        {
            "Rows": [12345, 2],
            "Error": [0.0981, None],
            "R²": [0.64321, 1.0],
            "Day": pd.to_datetime(["2019-09-15", None]),
        }
    )
    cells = [cell.text for cell in parse(page.table(frame, formats={"Error": ".1%"}))("td")]
    assert cells == [
        *["12,345", "9.8%", "0.643", "2019-09-15"],
        *["2", page.MISSING, "1.000", page.MISSING],
    ]


def test_chart_labels_are_never_read_as_formulas():
    figure, [axes] = new_chart()
    axes.semilogy([1, 2], [20, 3000])
    axes.set_title(r"$\frac{ from $1")
    label_log_axis(axes.yaxis)
    assert png(figure, dpi=30).startswith(b"\x89PNG")
    assert "1,000" in [label.get_text() for label in axes.get_yticklabels()]
