"""A benchmark's figures: printed as they come, and with --record kept in bench/records/MACHINE/NAME.json."""

import argparse
import importlib.metadata
import json
import re
import shlex
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import ingot
from tables import Row, header, line, shown

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "bench/records"

# A virtual machine's EPYC has no model number, so `ingot doctor` gives CPUID's family and model.
GENERATIONS = {"23/1": "Zen 1", "23/49": "Zen 2", "25/1": "Zen 3", "25/17": "Zen 4", "26/2": "Zen 5"}


@dataclass
class Record:
    machine: str
    commit: str
    command: str
    setting: str  # the peers' versions, and whatever else the command does not show
    rows: list[Row]

    def write(self, path: Path) -> None:
        """With a line for each row, so that a diff reads like the table."""
        facts = [f' "{key}": {json.dumps(value)},' for key, value in asdict(self).items() if key != "rows"]
        rows = ",\n".join(f"  {json.dumps(rounded(row))}" for row in self.rows)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(["{", *facts, ' "rows": [', rows, " ]", "}", ""]))


def rounded(row: Row) -> Row:
    return {
        key: float(shown(cell).replace(",", "")) if isinstance(cell, float) else cell
        for key, cell in row.items()
    }


def paths_of(name: str) -> list[Path]:
    """The records of one benchmark, from every machine."""
    return sorted(FOLDER.glob(f"*/{name}.json"))


def read(name: str) -> list[Record]:
    return [Record(**json.loads(path.read_text())) for path in paths_of(name)]


def path_for(machine: str, name: str) -> Path:
    return FOLDER / "-".join(re.findall(r"\w+", machine.lower())) / f"{name}.json"


def this_machine() -> str:
    facts = ingot.doctor()
    processor = re.sub(r"(?<=^AMD EPYC \()\d+/\d+", lambda id: GENERATIONS.get(id[0], id[0]), facts["cpu"])
    return f"{processor}, {facts['instruction_set']}, {facts['cores']} cores"


def this_commit() -> str:
    def git(*words: str) -> str:
        return subprocess.check_output(["git", "-C", ROOT, *words], text=True).strip()

    edited = git("status", "--porcelain", "--", "src", "cmake", "python", "bench/*.py")
    return git("rev-parse", "--short", "HEAD") + ("-dirty" if edited else "")


def this_command() -> str:
    """Without --record, and without the folders that lead to a file on this machine alone."""
    words = re.sub(r"\0--record[\0=][^\0]*", "", "\0".join(sys.argv)).split("\0")
    arguments = [Path(word).name if word.startswith("/") else word for word in words[1:]]
    return shlex.join([f"bench/{Path(words[0]).name}", *arguments])


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--record", metavar="NAME", help="keep the figures in bench/records under this name")
    return parser


class Report:
    """Collects rows, and prints each at once, since a benchmark may run for an hour."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.rows: list[Row] = []
        self.quiet = quiet

    def add(self, row: Row) -> None:
        starts_table = not self.rows or list(row) != list(self.rows[-1])
        if starts_table and not self.quiet:
            print("\n" * bool(self.rows) + header(row))
        if not self.quiet:
            print(line(row.values()), flush=True)
        self.rows.append(row)

    def finish(self, record: str | None, *modules: str, gpu: str = "") -> None:
        """Says where the rows were measured, and records them if asked to. `modules` are the peers."""
        packages = importlib.metadata.packages_distributions()
        setting = ", ".join(f"{name} {importlib.metadata.version(packages[name][0])}" for name in modules)
        machine = ", ".join(filter(None, [gpu, this_machine()]))
        if not self.quiet:
            print("\n" + "; ".join(filter(None, [machine, setting])))
        if record:
            Record(machine, this_commit(), this_command(), setting, self.rows).write(
                path_for(machine, record)
            )
