import re

import pytest


def least_memory(call, *arguments, **options):
    """The bytes that the refusal of a hopeless budget names."""
    with pytest.raises(MemoryError) as refusal:
        call(*arguments, **options, memory=1000)
    return int(re.search(r"\((\d+) bytes\)", str(refusal.value))[1])
