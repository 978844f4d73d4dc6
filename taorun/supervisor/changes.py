"""What differs between two attempts, as the record and the user see it."""

from typing import Any

from taorun.remedy.steps import changes_results
from taorun.tao.plan import Footing, Plan
from taorun.tao.settings import Settings


def changes_between(settings: Settings, before: Plan, after: Plan) -> list[dict[str, Any]]:
    footing = Footing(settings.job.results)
    earlier = {edit.setting: edit for edit in settings.edits(before, footing)}
    later = {edit.setting: edit for edit in settings.edits(after, footing)}
    changes = []
    for setting, edit in {**earlier, **later}.items():
        old = earlier[setting].new if setting in earlier else edit.old
        new = edit.new if setting in later else edit.old
        if old != new:
            alters = changes_results(edit.remedy, before, after)
            changes.append(
                {"remedy": edit.remedy, "setting": setting, "old": old, "new": new, "changes_results": alters}
            )
    return changes
