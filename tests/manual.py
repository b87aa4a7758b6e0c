"""Reading the examples out of the manual. A block after `<!-- prints -->` is the output of the example before it."""

import doctest
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
END_OF_EXAMPLE = "-- end of example --\n"


class Example(NamedTuple):
    code: str
    output: str | None = None


def examples_of(page):
    examples = []
    blocks = re.findall(r"(<!-- prints -->\s*)?^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)
    for is_output, language, text in blocks:
        if is_output:
            examples[-1] = examples[-1]._replace(output=text)
        elif language == "python" and text.startswith(">>>"):  # its output may begin with the end of a path
            parts = doctest.DocTestParser().get_examples(text)
            examples += [Example(f"print(repr({part.source.strip()}))", f"...{part.want}") for part in parts]
        elif language == "python":
            examples.append(Example(text))
    return examples


def script_of(examples):
    return "".join(f"{example.code}\nprint(end={END_OF_EXAMPLE!r})\n" for example in examples)
