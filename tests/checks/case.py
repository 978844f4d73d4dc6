"""A healthy job of one of the real networks, with data of its own to spoil."""

import json
import shlex
import shutil
from pathlib import Path

from taorun.doctor.contents import Contents
from taorun.doctor.old_results import check_obstacles
from taorun.doctor.paths import check_inputs, check_spec
from tests.checks import datasets
from tests.jobs import command_of, host_with
from tests.real_tao.backends import TF1
from tests.real_tao.networks import NETWORKS, SPECS


def network_of(spec):
    return spec.removesuffix("_tfrecords")


class Case:
    def __init__(self, folder, spec, data, results=None):
        """`spec` names a file of tests/real_tao/specs, and `data` is the folder to copy."""
        self.folder, self.network = folder, network_of(spec)
        self.data, self.results = folder / "data", results or folder / "results"
        shutil.copytree(data, self.data)
        template = next(SPECS.glob(f"{spec}.*"))
        text = template.read_text().replace("@DATA@", str(self.data)).replace("@RESULTS@", str(self.results))
        self.spec = datasets.write(folder / f"spec{template.suffix}", text)
        backend = NETWORKS[self.network].backend
        self.release = (*map(int, backend.release.split(".")), 0)
        self.arguments = f"-r {self.results} -k a-long-model-key --gpus 1" if backend is TF1 else ""

    @property
    def line(self):
        return f"{self.network} train -e {shlex.quote(str(self.spec))} {self.arguments}"

    def edit(self, old, new):
        text = self.spec.read_text()
        assert old in text
        self.spec.write_text(text.replace(old, new.replace("@DATA@", str(self.data))))

    def add_arguments(self, words):
        self.arguments += " " + words.replace("@DATA@", str(self.data))

    def write(self, name, content):
        return datasets.write(self.data / name, content)

    def rewrite(self, pattern, change):
        """Passes the bytes of each file that matches through a function."""
        for path in self.files(pattern):
            path.write_bytes(change(path.read_bytes()))

    def replace(self, pattern, old, new):
        assert any(old.encode() in path.read_bytes() for path in self.files(pattern))
        self.rewrite(pattern, lambda data: data.replace(old.encode(), new.encode()))

    def change_json(self, name, change):
        content = json.loads((self.data / name).read_text())
        change(content)
        self.write(name, json.dumps(content))

    def rename(self, pattern, old, new):
        for path in self.files(pattern):
            path.rename(path.with_name(path.name.replace(old, new)))

    def remove(self, pattern):
        for path in self.files(pattern):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)

    def files(self, pattern):
        found = sorted(self.data.glob(pattern))
        assert found
        return found

    def findings(self, **options):
        command = command_of(self.line, host_with(self.folder, self.network))
        job, info = command.job, command.info
        contents = Contents(job, info, self.release, **options)
        return [*check_spec(job, info), *check_inputs(job, info), *contents.findings(), *check_obstacles(job)]

    def faults(self, **options):
        """Whatever is not well, as lines such as "error data: ..."."""
        found = self.findings(**options)
        return [
            f"{each.status} {each.check}: {each}"
            for each in found
            if each.is_fault or "failed" in each.message
        ]
