"""`ingot measure`: its figures against GNU time's, failures, input lists and scenarios."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import ingot
from tests.support.processes import STUBBORN_FAMILY, assert_family_ends, eventually

QUICK = ["--idle-seconds", 0]
BURN = "import time\nwhile time.process_time() < {}: pass\n"


def python(script, *arguments):
    return [sys.executable, "-S", "-c", script, *map(str, arguments)]


def measure(command, *arguments, **options):
    output = command("measure", "--json", *QUICK, *arguments, **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def test_figures_agree_with_gnu_time_on_the_same_run(command, tmp_path):
    if not Path("/usr/bin/time").exists():
        pytest.skip("GNU time is not installed")
    program = python("block = b'x' * (150 << 20)\n" + BURN.format(1))
    timed = ["/usr/bin/time", "-o", tmp_path / "time", "-f", "%e %U %S %M", *program]
    [result] = measure(command, "--frames", 50, "--", *timed)
    wall, user, system, peak_kb = map(float, (tmp_path / "time").read_text().split())
    assert result["wall_ms"] >= 1e3 * wall  # by how much depends on the machine's load
    assert result["user_ms"] == pytest.approx(1e3 * user, abs=50)
    assert result["system_ms"] == pytest.approx(1e3 * system, abs=50)
    assert result["peak_rss_mb"] == pytest.approx(peak_kb / 1024, rel=0.05)

    cpu_ms = result["user_ms"] + result["system_ms"]
    derived = {
        "fps": 50e3 / result["wall_ms"],
        "cpu_ms_per_frame": cpu_ms / 50,
        "cores_used": cpu_ms / result["wall_ms"],
        "machine_percent": 100 * cpu_ms / result["wall_ms"] / result["cores"],
    } | {f"{key}_per_frame": result[key] / 50 for key in ["wall_ms", "user_ms", "system_ms"]}
    assert {key: result[key] for key in derived} == pytest.approx(derived, rel=1e-4)
    assert result["machine_cores_running"] > 0


@pytest.mark.slow
def test_children_add_up_and_shared_pages_count_once(command):
    script = """
import os, time
shared = b"s" * (100 << 20)
ready, full = os.pipe()
release, done = os.pipe()
for _ in range(2):
    if os.fork() == 0:
        own = b"o" * (100 << 20)
        while time.process_time() < 0.3: pass
        os.write(full, b".")
        os.read(release, 1)
        os._exit(0)
os.read(ready, 1), os.read(ready, 1)
time.sleep(3)
os.write(done, b"..")
os.wait(), os.wait()
"""
    [result] = measure(command, "--frames", 1, "--", *python(script))
    assert 300 <= result["peak_rss_mb"] < 350
    assert result["cpu_ms_per_frame"] >= 600


def test_the_callers_own_memory_is_not_counted():
    ballast = b"x" * (300 << 20)
    [result] = ingot.measure(["sleep", 1], frames=1, idle_seconds=0.05)
    assert 0 < result["peak_rss_mb"] < 50 < len(ballast) >> 20
    assert result["wall_ms"] >= 1000
    assert result["machine_cores_idle"] >= 0


def test_arguments_and_variables_arrive_as_typed(command, tmp_path):
    words = ["", "a b", "$HOME", "*", "; touch x", "--json", "--", "!#:+", "{other}", "{", "é"]
    script = "import sys, os; seen = [sys.argv[2:], os.environ['A'], sys.stdin.read()]\n"
    script += "open(sys.argv[1], 'w').write(ascii(seen))"
    line = python(script, tmp_path / "seen", *words, "n={frames},{frames}")
    environment = {**os.environ, "A": "outer"}
    measure(command, "--frames", 7, "--env", "A=1", "--env", "A=x=y z", *line, env=environment, input="no")
    assert (tmp_path / "seen").read_text() == ascii([[*words, "n=7,7"], "x=y z", ""])


def test_the_program_is_sought_in_its_own_path(command, tmp_path):
    (tmp_path / "elsewhere").symlink_to("/bin/true")
    assert (
        measure(command, "--frames", 1, "--env", f"PATH={tmp_path}", "--", "elsewhere")[0]["exit_status"] == 0
    )


@pytest.mark.parametrize(
    ("ending", "status", "error"),
    [("sys.exit(7)", 7, "exited with status 7"), ("os.kill(os.getpid(), 9)", 137, "signal 9")],
)
def test_a_failure_shows_its_status_and_last_words_and_no_figures(command, ending, status, error):
    script = "import os, sys\nfor i in range(50000): print(i, file=sys.stderr), print('out')\n"
    line = ["--frames", 1, "--", *python(script + "os.write(2, b'\\xff\\0\\x1b[2Jlast')\n" + ending)]
    [result] = measure(command, *line, status=1)
    assert (result["exit_status"], result["timed_out"]) == (status, False)
    assert error in result["error"]
    assert result["stderr"].splitlines() == [*map(str, range(49981, 50000)), "\ufffd\x1b[2Jlast"]
    assert not {"fps", "wall_ms", "cpu_ms_per_frame", "peak_rss_mb"} & set(result)
    text = command("measure", *QUICK, *line, status=1).stdout
    assert error in text
    assert "| 49999" in text
    assert "\x1b" not in text


def test_a_timeout_is_a_failure_even_if_the_program_then_exits_well(command):
    script = "import signal, sys, time; signal.signal(signal.SIGTERM, lambda *_: sys.exit()); time.sleep(600)"
    [result] = measure(command, "--frames", 1, "--timeout", 0.5, "--", *python(script), status=1)
    assert (result["timed_out"], result["exit_status"], "fps" in result) == (True, None, False)


def test_cancelling_ends_all_that_was_started(tmp_path):
    line = [os.environ["INGOT_COMMAND"], "measure", "--frames=1", "--idle-seconds=0", "--"]
    with subprocess.Popen([*line, *python(STUBBORN_FAMILY, tmp_path / "pids", "stay")]) as process:
        eventually((tmp_path / "pids").exists)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert_family_ends(tmp_path / "pids")


def test_processes_left_behind_are_ended_with_a_warning(command, tmp_path):
    line = python(STUBBORN_FAMILY, tmp_path / "pids", "leave")
    assert "left processes running" in command("measure", *QUICK, "--frames", 1, "--", *line).stderr
    assert_family_ends(tmp_path / "pids")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("a.raw\r\n\r\nb c.raw\r\n", ["@/a.raw", "@/b c.raw", "@/a.raw"]),
        ("%out\nx:=b c.raw y:=a.raw\n", ["%out", *["x:=@/b c.raw y:=@/a.raw"] * 3]),
        ("a.raw @/a.raw\n" * 5, ["@/a.raw @/a.raw"] * 3),
        ("\ufeffdata\\a.raw", ["@/a.raw"] * 3),
    ],
)
def test_an_input_list_is_made_absolute_and_as_long_as_the_frames(command, tmp_path, given, expected):
    folder, scratch = tmp_path / "data", tmp_path / "scratch"
    folder.mkdir(), scratch.mkdir()
    (folder / "a.raw").touch(), (folder / "b c.raw").touch()
    (folder / "list.txt").write_text(given.replace("@", str(folder)))
    line = ["--frames", 3, "--input-list", "data/list.txt", "--", "cp", "{input_list}", "seen"]
    measure(command, *line, cwd=tmp_path, env={**os.environ, "TMPDIR": str(scratch)})
    assert (tmp_path / "seen").read_text().replace(str(folder), "@").splitlines() == expected
    assert not list(scratch.iterdir())


def test_start_up_is_separated_from_the_cost_of_a_frame(command):
    """The program spends set amounts of processor time, and sleeps so that its wall time is sure to grow."""
    script = (
        "import sys\n" + BURN.format("0.2 + 0.01 * int(sys.argv[1])") + "time.sleep(0.02 * int(sys.argv[1]))"
    )
    [result] = measure(command, "--frames", 60, "--separate-startup", "--", *python(script, "{frames}"))
    assert result["steady"]["cpu_ms_per_frame"] == pytest.approx(10, rel=0.1)
    assert result["startup"]["cpu_ms"] == pytest.approx(200, rel=0.2)


def test_a_scenario_goes_on_past_a_failure_and_ends_in_a_table(command, tmp_path):
    check = python("import os; assert (os.environ['A'], os.environ['B']) == ('2', 'b')")
    commands = [
        {"name": "absent", "argv": ["./no-such-program"]},
        {"name": "own", "note": "a note", "argv": check, "env": {"A": 2}, "frames": 4},
        {"argv": ["/bin/sleep", 0.01], "note": None},
    ]
    (tmp_path / "s.json").write_text(json.dumps(commands))
    with pytest.raises(ingot.SystemCallError, match="1 of 3") as failure:
        ingot.measure(scenario=tmp_path / "s.json", frames=9, env={"A": 1, "B": "b"}, idle_seconds=0)
    seen = [(r["name"], r["frames"], r["exit_status"], "fps" in r) for r in failure.value.reports]
    assert seen == [("absent", 9, None, False), ("own", 4, 0, True), ("sleep", 9, 0, True)]

    (tmp_path / "s.json").write_text(json.dumps({"commands": commands}))
    line = ["--scenario", tmp_path / "s.json", "--frames", 9, "--env", "B=b"]
    table = command("measure", *QUICK, *line, status=1).stdout.splitlines()[-4:]
    assert [row.split()[0] for row in table] == ["command", "absent", "own", "sleep"]
    assert "cannot start ./no-such-program" in table[1]
    assert table[2].endswith("a note")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"argv": "runner --fast"}, "no shell"),
        ({"argv": ["a", None]}, "text or a number"),
        ({"argv": ["a"], "frame": 3}, 'unknown key "frame"'),
        ({"argv": ["a"], "frames": 1.5}, "whole number"),
        ({"argv": ["a"], "env": ["A=1"]}, "must be an object"),
    ],
)
def test_a_bad_scenario_runs_nothing(command, tmp_path, second, message):
    (tmp_path / "s.json").write_text(json.dumps([{"argv": ["touch", "ran"]}, second]))
    errors = command("measure", "--frames", 1, "--scenario", "s.json", cwd=tmp_path, status=1).stderr
    assert "s.json: command 2" in errors
    assert message in errors
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--frames 1", 2, "name the command"),
        ("-- true", 2, "--frames"),
        ("--frames 1 --env A -- true", 2, "NAME=VALUE"),
        ("--frames 1 --scenario s.json -- true", 2, "not both"),
        ("--frames 1 -- cat {input_list}", 2, "give --input-list"),
        ("--frames 1 --input-list list.txt -- true", 2, "put {input_list}"),
        ("--frames 9 --separate-startup -- true", 2, "{frames}"),
        ("--input-list list.txt -- cat {input_list}", 1, "list.txt, line 2: there is no file 'gone.raw'"),
    ],
)
def test_mistakes_are_named(command, tmp_path, line, status, message):
    (tmp_path / "list.txt").write_text("list.txt\ngone.raw\n")
    assert message in command("measure", *line.split(), cwd=tmp_path, status=status).stderr
