#!/usr/bin/env python3
"""Checks that all of the released public API is still there.

`ci/api.py` compares the three public crates with ci/released-api.txt. At a release,
`ci/api.py --print > ci/released-api.txt` records them anew.

The API is read from rustdoc's pages, with a line for each signature, field, variant and impl. Those
pages show an item where users name it, even when an internal crate defines it.
"""

import html
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

RELEASED = Path(__file__).resolve().with_name("released-api.txt")
CRATES = ["dlq_drill", "dlq_drill_sqs", "dlq_relay"]


def text(markup: str) -> str:
    """A signature on one line, without the names of its arguments, which callers do not depend on."""
    markup = re.sub(r'<a href="#" class="tooltip".*?</a>|<summary.*?</summary>', "", markup)
    plain = " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div"))).split())
    plain = re.sub(r",? ([)}])", r"\1", plain.replace("( ", "("))
    plain = re.sub(r"^pub const fn", "pub fn", plain)
    return re.sub(r"(?<=[( ])\w+: (?=.*\))", "", plain) if re.search(r"\bfn ", plain) else plain


def lines_of(page: str) -> Iterator[str]:
    """What one item promises."""
    page = page.split('id="blanket-implementations"')[0].split('id="deref-methods')[0]
    declared = re.search(r'<pre class="rust item-decl">(.*?)</pre>', page, re.DOTALL)
    if not declared:
        return
    declaration = text(declared[1])
    if "pub trait" in declaration:
        # Whoever implements a trait has to write all that it requires.
        yield declaration.split("{")[0].strip()
        yield "requires " + " ".join(sorted(re.findall(r'<section id="tymethod\.(\w+)', page)))
    elif "non_exhaustive" in declaration or "private field" in declaration:
        yield re.sub(r"#\[.*?\] ?", "", re.split(r"[{(]", declaration)[0]).strip()
    else:
        # Users may build it or match it whole, so nothing can be added either.
        yield declaration
    # The methods of a trait's impl are the trait's own.
    own, _, traits = page.partition('<h2 id="trait-implementations"')
    yield from map(text, re.findall(r'<h[34] class="code-header">(.*?)</h[34]>', own, re.DOTALL))
    yield from map(text, re.findall(r'<h3 class="code-header">(.*?)</h3>', traits, re.DOTALL))
    yield from map(text, re.findall(r'<span id="structfield[^>]*>.*?<code>(.*?)</code>', own, re.DOTALL))


def one_spelling(line: str, item: str) -> str:
    """Rustdoc spells out `Self`, and at times an alias, for an item that comes from another crate."""
    line = line.replace("Sync + Send", "Send + Sync")
    if item != "BoxError":
        line = line.replace("Box<dyn Error + Send + Sync>", "BoxError")
    return re.sub(r"\bSelf\b", item, line)


def public_api() -> set[str]:
    """Of the workspace in the current folder."""
    subprocess.run(["cargo", "doc", "--locked", "--no-deps", "--lib", "--quiet"], check=True)
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"])
    pages = Path(json.loads(metadata)["target_directory"]) / "doc"
    api = set()
    for path in (path for crate in CRATES for path in (pages / crate).rglob("*.*.html")):
        item = path.name.split(".")[1]
        name = "::".join([*path.relative_to(pages).parent.parts, item])
        api |= {f"{name}: {one_spelling(line, item)}" for line in lines_of(path.read_text())}
    # No stable program can name these.
    return {line for line in api if not re.search(r"\b(Freeze|UnsafeUnpin|StructuralPartialEq) for|impl.* !", line)}


def main() -> None:
    if sys.argv[1:] == ["--print"]:
        print("\n".join(sorted(public_api())))
        return
    released = set(RELEASED.read_text().splitlines())
    if gone := released - public_api():
        sys.exit("These were released, and are now changed or gone:\n" + "\n".join(sorted(gone)))
    print(f"all {len(released)} lines of the released API hold")


if __name__ == "__main__":
    main()
