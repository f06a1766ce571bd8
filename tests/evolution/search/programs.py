import re

from tests.scripted.models import replacing


def generation_of(brief):
    return int(re.search(r"for generation (\d+)", brief)[1])


def keeping(*values):
    return lambda brief: replacing(
        re.search(r"^KEEP = .*", brief, re.MULTILINE)[0], f"KEEP = {values[generation_of(brief) - 1]}"
    )
