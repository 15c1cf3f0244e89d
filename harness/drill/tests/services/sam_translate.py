"""Prints a SAM template as SAM's own translator makes it. Argument: the template."""

import json
import sys
from pathlib import Path
from typing import Any

from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse


class AwsPolicies:
    def load(self) -> dict[str, str]:
        return {}


def translated(text: str) -> Any:
    template = yaml_parse(text)
    template.get("Globals", {}).get("Function", {}).pop("CodeUri", None)
    for resource in template["Resources"].values():
        given = resource.get("Properties", {})
        # The translator takes only code that has been uploaded.
        if resource.get("Type") == "AWS::Serverless::Function" and "InlineCode" not in given:
            given["ImageUri" if given.get("PackageType") == "Image" else "CodeUri"] = "s3://code/app.zip"
    return transform(template, {}, AwsPolicies())


if __name__ == "__main__":
    print(json.dumps(translated(Path(sys.argv[1]).read_text(encoding="utf-8")), default=str))
