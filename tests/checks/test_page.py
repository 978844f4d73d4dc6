"""`taorun doctor -o`, in a browser."""

import pytest

from tests.checks import datasets


@pytest.fixture
def page_of(user_with, visit, tmp_path):
    def page_of(case, **device):
        user = user_with("container")
        user.write_program(case.network, "")
        user.run("doctor", "-o", tmp_path / "page.html", *case.line.split())
        html = (tmp_path / "page.html").read_text()
        assert "a-long-model-key" not in html
        return visit(html, **device)

    return page_of


def test_it_shows_the_boxes_that_survive_and_the_anchors(case_of, page_of):
    case = case_of("yolo_v4_tiny")
    name = "<script>alert(1)</script>"
    lines = datasets.LABEL.format("car", 16, 0, 48, 32) + datasets.LABEL.format(name, 1, 1, 9, 9)
    case.write("kitti/train/label/000000.txt", lines)
    page = page_of(case, viewport={"width": 360, "height": 740})

    assert page.locator(".gallery img").evaluate_all("all => all.map(each => each.naturalWidth)") == [64] * 12
    first = page.locator(".gallery figure", has_text="training · 000000.png")
    picture, box = first.locator("img").bounding_box(), first.locator("rect").bounding_box()
    assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(0.25, abs=0.02)
    assert box["height"] / picture["height"] == pytest.approx(0.5, abs=0.02)
    assert page.locator(".counts td").all_inner_texts() == [
        "car",
        "8",
        "4",
        "pedestrian",
        "8",
        "4",
        f"{name} left out",
        "1",
        "0",
    ]
    assert (page.locator(".sizes circle").count(), page.locator(".sizes rect").count()) == (16, 6)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_tints_an_image_by_its_mask(case_of, page_of):
    case = case_of("segformer")
    for kind, colours in {"images": (90,), "masks": (0, 255)}.items():
        case.rewrite(
            f"masks/{kind}/*/*", lambda _, colours=colours: datasets.image(mode="L", colours=colours)
        )
    spreads = (
        page_of(case)
        .locator(".gallery img")
        .first.evaluate(
            """image => {
          const canvas = new OffscreenCanvas(64, 64).getContext("2d", {willReadFrequently: true});
          canvas.drawImage(image, 0, 0);
          const colours = [8, 56].map(x => canvas.getImageData(x, 32, 1, 1).data.slice(0, 3));
          return colours.map(each => Math.max(...each) - Math.min(...each));
        }"""
        )
    )
    assert spreads[0] > 30 > spreads[1]


def test_a_job_whose_data_are_not_read_has_its_findings_there(case_of, page_of):
    case = case_of("pose_classification")
    case.add_arguments("dataset.num_classes=1")
    assert "Fix: write 2" in page_of(case).locator("main").inner_text()
