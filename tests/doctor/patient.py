"""A stage with simulated GPUs, and `taorun doctor` run on it as a person would."""

import json

from tests.rig.nvml import Nvml
from tests.rig.preloaded import START_VARIABLES, run_taorun
from tests.standin.scripts import write_executable


class Patient:
    def __init__(self, stage, cards=None, **driver):
        self.stage = stage
        self.nvml = Nvml(stage.folder / "nvml", cards, **driver)
        self.env = (
            stage.env
            | self.nvml.env
            | {"TAORUN_HOME": str(stage.folder / "records"), "TAORUN_SKIP_CHECKS": "1"}
        )

    def run(self, *words, **variables):
        env = START_VARIABLES | self.env | variables
        done = run_taorun(["doctor", *words], env=env, cwd=self.stage.home, timeout=120)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def examine(self, *words, **variables):
        done = self.run("--json", *words, **variables)
        assert done.stderr == ""
        report = Report(json.loads(done.stdout)["findings"])
        assert done.returncode == bool(report.having("error")) == (not json.loads(done.stdout)["ok"])
        assert all(bool(each["fix"]) == (each["status"] != "ok") for each in report.findings)
        return report

    def replace(self, program, script):
        """The script goes first; where it does not exit, the stand-in answers."""
        original = self.stage.folder / f"original-{program}"
        (self.stage.bin / program).rename(original)
        write_executable(self.stage.bin / program, f'#!/bin/sh\n{script}\nexec "{original}" "$@"\n')

    def pull(self, *variables):
        config = json.dumps({"Env": ["PATH=/usr/bin", *variables]})
        self.replace("docker", f"[ \"$1 $2\" != 'image inspect' ] || exec echo '{config}'")


class Report:
    def __init__(self, findings):
        self.findings = findings

    def having(self, status):
        return [each["check"] for each in self.findings if each["status"] == status]

    def text(self, check, status):
        """Empty where the check has no finding with that status."""
        found = [each for each in self.findings if (each["check"], each["status"]) == (check, status)]
        return "\n".join(f"{each['message']}; {each['fix']}" for each in found)
