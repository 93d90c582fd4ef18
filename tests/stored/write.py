"""Has a release write the plan and the checkpoint of every case, into a folder named for its version.

    python -m tests.stored.write CHECKOUT_OF_THE_RELEASE

What is there already is kept, so this adds a release, or a case. Never write a case again to make a test pass.
"""

import importlib
import os
import sys
import tempfile
from pathlib import Path


def main(checkout):
    sys.path.insert(0, os.fspath(checkout))
    release = importlib.import_module("qtensor_compress")
    sys.path.pop(0)
    if not Path(release.__file__).is_relative_to(checkout):
        sys.exit(f"{checkout} holds no qtensor_compress.")
    folder = Path(__file__).with_name(release.__version__)
    folder.mkdir(exist_ok=True)
    for name, case in importlib.import_module("tests.stored.cases").CASES.items():
        if not (folder / f"{name}.json").exists():
            if not case.options.get("compressed_result"):  # which takes no checkpoint
                case.run(checkpoint=folder / name, **case.options)
            case.plan(**case.options).save(folder / f"{name}.json")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ["QTENSOR_COMPRESS_CACHE"] = empty  # measured rates would change the plans
        main(Path(sys.argv[1]).resolve())
