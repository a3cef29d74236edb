"""Cgroups, users and titles, and following a service across restarts."""

import shutil

import pytest
from harness import servers
from harness.background import let_run, recording
from harness.daemon import in_cgroup, remove_cgroup
from harness.programs import AS_NOBODY, SYMTOP, public_folder, run, running, wait_until, workload
from harness.scripts import requests_to
from harness.terminal import terminal


@pytest.mark.races
def test_rows_by_cgroup_user_and_title(cgroup):
    web = [*in_cgroup(cgroup / "web.service/workers"), *AS_NOBODY, workload("split"), 60]
    with running(web) as split, running(
        [*in_cgroup(cgroup / "batch"), workload("deep"), 60]
    ) as deep:
        let_run(split.pid, 0.1)
        let_run(deep.pid, 0.1)
        both = f"/{cgroup.name}/web.service,/{cgroup.name}/batch"
        with recording("-G", both, "--sort", "cgroup,user,title") as symtop:
            let_run(split.pid, 0.3)
            symtop.finish()
    rows = symtop.recording().summary["rows"]
    assert {(row["cgroup"], row["service"], row["user"], row["title"]) for row in rows} == {
        (f"/{cgroup.name}/web.service/workers", "web.service", "nobody", f"{workload('split')} 60"),
        (f"/{cgroup.name}/batch", "batch", "root", f"{workload('deep')} 60"),
    }


def test_processes_that_are_gone_at_once_count_for_their_service(cgroup):
    storm = [*in_cgroup(cgroup / "build.service"), "sh", "-c", "while :; do /bin/true; done"]
    with running(storm) as shell:
        let_run(shell.pid, 0.02)
        with recording("-p", shell.pid, "--duration", 1) as symtop:
            symtop.finish(None)
    first = symtop.recording().summary["services"][0]
    assert first["service"] == "build.service" and first["self_pct"] > 97


def test_the_view_shows_a_servers_titles_and_zooms(root, need):
    with servers.nginx(need("nginx")) as (master, port), requests_to([need("wrk")], port, ""):
        with terminal([SYMTOP, "-p", master.pid], 140, 30) as pane:
            pane.wait_for("samples")
            pane.press("6")
            pane.wait_for(r"\d[KM] +nobody .* \d+ nginx: worker process")
            pane.press("Home", "Down", "Enter", "1")
            pane.wait_for(r"6 Services +.*nginx(.*\n)*.*SELF%")


def test_follow_outlives_a_restart():
    name = "symtop-restarts"
    first, second = (
        shutil.copy(workload(kind), public_folder() / name) for kind in ("split", "deep")
    )
    with running([first, 60]) as old:
        let_run(old.pid, 0.01)
        with recording("-p", name, "--follow") as symtop:
            let_run(old.pid, 0.2)
            old.kill()
            old.wait()
            run([second, 2.5])
            symtop.finish()
    profile = symtop.recording()
    assert profile.count("sixty") > 50 and profile.count("main", "bottom") > 200


@pytest.mark.parametrize("follows", [True, False])
def test_a_cgroup_that_is_made_anew(cgroup, follows):
    service = cgroup / "web.service"
    service.mkdir()
    with recording("-G", f"/{cgroup.name}/web.service", *["--follow"] * follows) as symtop:
        run([*in_cgroup(service), workload("split"), 0.3])
        remove_cgroup(service)
        run([*in_cgroup(service), workload("deep"), 2.5])
        if not follows:
            wait_until(lambda: "--follow" in symtop.stderr(), "the notice")
        symtop.finish()
    profile = symtop.recording()
    assert profile.count("sixty") > 10
    assert not follows or profile.count("main", "bottom") > 200
