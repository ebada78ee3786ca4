"""The figures of a training, as a CSV file and as TensorBoard logs."""

import csv
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from fmu_env.errors import RunError
from fmu_env.storage import as_text, replacing

TENSORBOARD_FOLDER = "tensorboard"

type Row = dict[str, float]


def write_metrics(rows: Sequence[Row], path: Path) -> None:
    """On Windows, a spreadsheet that shows the file locks it. That must not stop the training."""
    names = list(dict.fromkeys(itertools.chain.from_iterable(rows)))
    try:
        with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(map(as_text, names))
            writer.writerows([row.get(name, "") for name in names] for row in rows)
    except PermissionError:
        logging.getLogger("fmu_env").warning("%s is not up to date. Close it in other programs.", path)


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise RunError("TensorBoard logs need TensorBoard. Install it with `pip install tensorboard`.")


@contextmanager
def tensorboard_log(run_folder: Path, steps: int) -> Iterator[Callable[[Row], None]]:
    """What an interrupted training logged beyond `steps` is dropped, as it is from the checkpoint."""
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(run_folder / TENSORBOARD_FOLDER), purge_step=steps + 1) as writer:

        def log(row: Row) -> None:
            for name in row.keys() - {"steps"}:
                writer.add_scalar(name, row[name], row["steps"])

        yield log
