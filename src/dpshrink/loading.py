"""Open a saved fit of any kind."""

from pathlib import Path
from typing import Any

from dpshrink.joint.fit import JointFit
from dpshrink.posterior.fit import Fit
from dpshrink.posterior.saving import SavedJoint, read_fits


def load(path: str | Path) -> Any:
    """The `Fit` or `JointFit` in a saved file. From `dpshrink fit --by`, a dict of them, by each group's values."""
    contents = read_fits(path)[0]
    if isinstance(contents[0], SavedJoint):
        return JointFit.from_saved(contents[0])
    fits = {saved.group: Fit.from_saved(saved) for saved in contents}
    if () in fits:
        return fits[()]
    return {group[0] if len(group) == 1 else group: fit for group, fit in fits.items()}
