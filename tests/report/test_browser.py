import json

import pytest

from taorun.records.compared import comparison_of
from taorun.report.page import comparison_page, run_page, sweep_page
from tests.report.records import BATCH, HOUR, MARKUP, Record, run_full_of, sweep_of

PHONE = {"viewport": {"width": 360, "height": 740}}
SWEEP = sweep_of(
    (10, {"rate": 3e-05, "arch": "resnet18"}, 0.71),
    (2, {"rate": 0.002, "arch": "resnet101"}, 0.65, {"changes": [BATCH], "changes_results": True}),
    (3, {"rate": 0.0003, "arch": "darknet"}, -0.2),
    (1, {"rate": 0.01, "arch": "vgg"}, None, {"outcome": "gave_up", "kind": "nan_loss"}),
)


@pytest.fixture
def retried():
    record = Record().start(log="Epoch 3\n").train().fail()
    return run_page(record.start(BATCH, spec="batch_size: 8\n").train(seconds=3 * HOUR).finish().read())


def css(page, selector, name):
    return page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{name}")


def column(page, number):
    return " ".join(page.locator(f"tbody td:nth-child({number})").all_inner_texts())


def test_the_answers_come_first_and_the_plots_mark_what_happened(visit, retried):
    page = visit(retried)
    headlines = ["Yes, on attempt 2", "1 setting; results differ", "With care"]
    assert page.locator(".headline").all_inner_texts() == headlines
    assert page.locator(".answers").bounding_box()["y"] < page.locator(".timeline").bounding_box()["y"] < 400
    for role in ("loss", "metric", "memory"):
        first, second = (line.bounding_box() for line in page.locator(f".wide .{role} > path").all())
        assert min(first["width"], first["height"], second["width"]) > 5
        for mark in page.locator(".wide :is(.failures, .changes) path").all():
            assert first["x"] + first["width"] - 9 < mark.bounding_box()["x"] < second["x"]
    assert page.locator(".wide :is(.failures, .changes) path").count() == 6
    assert {"attempt 1: gpu_oom", "batch_size 16 → 8"} < set(page.locator(".wide text").all_text_contents())
    assert page.locator(".diff .good").inner_text() == "+batch_size: 8"


def test_plots_follow_the_dark_theme_but_print_light(visit, retried):
    page = visit(retried)

    def colours():
        return (
            css(page, ".wide text", "fill"),
            css(page, ".wide .loss path", "stroke"),
            css(page, "h1", "color"),
        )

    light = colours()
    page.emulate_media(color_scheme="dark")
    assert not set(colours()) & set(light)
    page.emulate_media(media="print", color_scheme="dark")
    assert colours() == light


def test_a_phone_needs_neither_zoom_nor_sideways_scrolling(visit):
    for html in (sweep_page(SWEEP), run_page(run_full_of("long" * 60).read())):
        page = visit(html, **PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert min(text.bounding_box()["height"] for text in page.locator("svg:visible text").all()) >= 10


def test_markup_in_a_run_is_shown_as_text(visit):
    page = visit(run_page(run_full_of(MARKUP).read()))
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator(".evidence").inner_text() == f"line 212: evidence {MARKUP}"
    assert page.locator(".diff .good").inner_text() == f"+new: {MARKUP}"
    assert f"a 1 → {MARKUP}" in page.locator(".wide text").all_text_contents()
    page.get_by_text("The end of its log").click()
    assert page.locator("details[open] pre").inner_text() == f"log {MARKUP}"


def test_markup_in_a_sweep_is_shown_as_text(visit):
    trials = (1, {MARKUP: MARKUP}, 0.5), (2, {MARKUP: "$a_b$ 模型\x1b"}, 0.4)
    page = visit(sweep_page(sweep_of(*trials, name=MARKUP, metric=MARKUP, command=[MARKUP])))
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert column(page, 4).startswith(MARKUP)
    assert "$a_b$ 模型?" in page.locator("svg text").all_text_contents()


def test_a_sweep_plots_each_scored_trial_against_each_key(visit):
    page = visit(sweep_page(SWEEP))
    assert page.locator(".multiples figcaption").all_inner_texts() == ["rate", "arch"]
    third, second, best = (
        mark.bounding_box() for mark in page.locator("figure:first-child .trial use").all()
    )
    assert best["x"] < third["x"] < second["x"]
    assert best["y"] < second["y"] < third["y"]


def test_the_ranking_sorts_by_mouse_and_by_keyboard(visit):
    page = visit(sweep_page(SWEEP))
    assert column(page, 2) == "10 2 3 1"
    page.get_by_role("button", name="rate").click()
    assert column(page, 4) == "3e-05 0.0003 0.002 0.01"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert column(page, 5) == "darknet resnet18 resnet101 vgg"
    page.keyboard.press("Space")
    assert column(page, 5) == "vgg resnet101 resnet18 darknet"
    assert page.locator("[aria-sort=descending]").all_inner_texts() == ["arch"]
    for expected in ("-0.2000 0.6500 0.7100 -", "0.7100 0.6500 -0.2000 -"):
        page.get_by_role("button", name="mAP").click()
        assert column(page, 3) == expected


def test_a_week_stays_under_2_mb_and_keeps_its_peaks(visit):
    record, log = Record(), f"{'<frame> ' * 50}\n" * 100
    for attempt in range(168):
        record.start(BATCH, log=log).train(samples=300, scores=[step * 7 % 10 / 20 for step in range(100)])
        if attempt == 100:
            record.write("sampled", loss=77.5, gpu_mib=23 * 1024).train(seconds=60)
        record.fail()
    html = run_page(record.end("gave_up").read())
    assert len(html.encode()) < 2_000_000
    page = visit(html)
    for role in ("loss", "memory"):
        heights = page.locator(f".wide .{role} > path").evaluate_all(
            "all => all.map(p => p.getBBox().height)"
        )
        assert heights.index(max(heights)) == 100
        assert max(heights) > 40
    assert "The last 40 of 168 attempts" in page.inner_text("main")


def test_several_runs_share_one_plot_and_their_markup_is_text(visit):
    low = Record("a", name=MARKUP).start(spec="rate: 1").epochs(0.1, 0.2, 0.3).finish()
    high = Record("b").start(spec=f"rate: 2\n{json.dumps(MARKUP)}: {json.dumps(MARKUP)}").epochs(0.6).fail()
    high.start(BATCH, resumed_from="1.pth", spec=(high.folder / "1.yaml").read_text()).epochs(
        0.7, 0.8, first=2
    )
    html = comparison_page(comparison_of([low.read(), high.finish().read()]))

    page = visit(html)
    assert page.locator(".headline").all_inner_texts() == ["b", "2 settings", "Not quite"]
    below, above = (page.locator(f".wide .curve-{number} > path").first for number in (1, 2))
    assert above.bounding_box()["y"] < below.bounding_box()["y"]
    assert above.bounding_box()["width"] == pytest.approx(below.bounding_box()["width"], abs=2)
    assert css(page, ".wide .curve-2 > path", "stroke") == css(page, "figcaption .run2", "color")
    assert page.locator(".wide .retry").count() == 2
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator("thead th").first.inner_text() == page.locator("tbody td").last.inner_text() == MARKUP
    assert visit(html, **PHONE).evaluate("document.documentElement.scrollWidth") == 360
