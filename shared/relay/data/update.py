#!/usr/bin/env python3
"""Rewrites the tables in this folder from the sources that README.md names.

usage: update.py CARRIER_FOLDER SERVICEPROVIDERS_XML ISO3166_TAB
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

DATA = Path(__file__).parent


def rows(path: Path, separator: str) -> Iterator[list[str]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if separator in line and not line.startswith("#"):
            yield [" ".join(cell.split()) for cell in line.split(separator, 1)]


def carriers(folder: Path) -> Iterator[str]:
    for path in sorted(folder.glob("*.txt")):
        prefixes: defaultdict[str, list[str]] = defaultdict(list)
        for prefix, name in rows(path, "|"):
            prefixes[name].append(prefix.removeprefix(path.stem))
        for name in sorted(filter(None, prefixes)):
            yield f"{path.stem}\t{name}\t{' '.join(prefixes[name])}\n"


def countries(providers: Path, names: Path) -> Iterator[str]:
    known = ElementTree.parse(providers)
    for code, short_name in rows(names, "\t"):
        country = f"country[@code='{code.lower()}']"
        networks = {
            f"{network.get('mcc')}{network.get('mnc')} {provider.findtext('name', '').strip()}"
            for provider in known.iterfind(f"{country}/provider")
            for network in provider.iterfind("gsm/network-id")
        }
        name = known.findtext(f"{country}/name") or short_name
        yield "\t".join([code, name, *sorted(networks)]) + "\n"


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    folder, providers, names = map(Path, sys.argv[1:])
    (DATA / "carriers.tsv").write_text("".join(carriers(folder)), encoding="utf-8")
    (DATA / "countries.tsv").write_text("".join(countries(providers, names)), encoding="utf-8")
