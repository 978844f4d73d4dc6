from taorun.tao.raw_data import with_raw_data
from tests.jobs import job_with


def convert(folder, name, stem):
    """A data set of one image, and the spec that converts it."""
    for kind, suffix in (("image", "png"), ("label", "txt")):
        (folder / name / kind).mkdir(parents=True)
        (folder / name / kind / f"{stem}.{suffix}").touch()
    fields = f'root_directory_path: "{folder / name}" image_dir_name: "image" label_dir_name: "label"'
    (folder / f"convert_{name}.txt").write_text(f"kitti_config {{ {fields} }}")
    return f"{folder / name}/image", f"{folder / name}/label"


def record(path, frame):
    """Protobuf's encoding of the one feature that names the image."""
    value = b"\x0a" + bytes([len(frame)]) + frame
    for tag in (b"\x0a", b"\x12"):
        value = tag + bytes([len(value)]) + value
    path.write_bytes(b"...\x0a\x08frame/id" + value)


def ssd(folder, *patterns, more=""):
    sources = "".join(f'data_sources {{ tfrecords_path: "{folder}/{each}" }}' for each in patterns)
    return with_raw_data(job_with(folder, "ssd", f"dataset_config {{ {sources} {more} }}", "spec.txt"), None)


def test_the_records_tell_which_conversion_spec_made_them(tmp_path):
    cars, people = convert(tmp_path, "cars", "c1"), convert(tmp_path, "people", "p1")
    record(tmp_path / "a-fold-000-of-001", b"image/p1")
    record(tmp_path / "b-fold-000-of-001", b"image/c1")
    assert ssd(tmp_path, "a*", "b*").raw_data == (people, cars)


def test_names_settle_it_where_the_records_cannot(tmp_path):
    convert(tmp_path, "val", "1")
    train = convert(tmp_path, "train", "1")
    assert ssd(tmp_path, "kitti_train*").raw_data == (train,)
    assert "several" in ssd(tmp_path, "kitti*").raw_data_trouble


def test_the_validation_set_is_never_guessed(tmp_path):
    held_out = convert(tmp_path, "other", "1")
    job = ssd(tmp_path, "a*", more=f'validation_data_sources {{ image_directory_path: "{held_out[0]}" }}')
    assert "--raw-data" in job.raw_data_trouble


def test_some_folds_only_cannot_be_read_from_the_folders(tmp_path):
    convert(tmp_path, "train", "1")
    for fold in (0, 1):
        record(tmp_path / f"a-fold-00{fold}-of-002", b"image/1")
    assert "some folds" in ssd(tmp_path, "a-fold-001*").raw_data_trouble
