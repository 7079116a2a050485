"""Prints PASSED, FAILED or SKIPPED for each test case named in a Bazel build event file."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcomes(events: Path) -> Iterator[str]:
    for line in events.read_text().splitlines():
        for output in json.loads(line).get("testResult", {}).get("testActionOutput", []):
            if output["name"] != "test.xml":
                continue
            for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase"):
                tags = {child.tag for child in case}
                if tags & {"failure", "error"}:
                    yield "FAILED"
                else:
                    yield "SKIPPED" if "skipped" in tags else "PASSED"


if __name__ == "__main__":
    sys.stdout.writelines(f"{outcome}\n" for outcome in outcomes(Path(sys.argv[1])))
