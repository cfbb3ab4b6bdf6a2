"""What `make install` gives to C, C++ and the shell."""

import os
import shlex
import shutil

import pytest

from .support import FEATURES, HAS_SERVERS, PROFILE, PROGRAMS, TOOLS, environment, run, tracked


@pytest.fixture(scope="module")
def prefix(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    settings = [f"PREFIX={folder}", f"INSTALL_PROFILE={PROFILE}", f"INSTALL_FEATURES={FEATURES}"]
    run("make", "install", *settings, cwd=checkout)
    return folder


def needs_shared_library(program):
    return "[libfencepost.so.1]" in run("readelf", "--dynamic", program, cwd=program.parent)


def test_the_prefix_holds_only_the_product(prefix, checkout):
    files = {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()}
    assert files == tracked(checkout, "include") | {
        "bin/fencepost",
        "lib/cmake/fencepost/fencepost-config-version.cmake",
        "lib/cmake/fencepost/fencepost-config.cmake",
        "lib/libfencepost.a",
        "lib/libfencepost.so",
        "lib/libfencepost.so.1",
        "lib/pkgconfig/fencepost.pc",
        "share/doc/fencepost/LICENSE",
        "share/doc/fencepost/LICENSE-APACHE",
        "share/doc/fencepost/LICENSE-MIT",
    }


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_c_by_pkg_config(linkage, prefix, version, tmp_path, check_program):
    def pkg_config(*flags):
        env = environment(PKG_CONFIG_PATH=prefix / "lib/pkgconfig")
        return shlex.split(run("pkg-config", *flags, "fencepost", cwd=tmp_path, env=env))

    assert pkg_config("--modversion") == [version]
    if linkage == "shared":
        flags = [*pkg_config("--cflags", "--libs"), f"-Wl,-rpath,{prefix}/lib"]
    else:
        flags = pkg_config("--static", "--cflags", "--libs")
        flags[flags.index("-lfencepost")] = "-l:libfencepost.a"
    program = tmp_path / "job"
    compiler = [*shlex.split(os.environ.get("CC", "cc")), "-std=c99", "-Wall", "-Wextra", "-Werror"]
    run(*compiler, shutil.copy(PROGRAMS / "job.c", tmp_path), *flags, "-o", program, cwd=tmp_path)
    assert needs_shared_library(program) == (linkage == "shared")
    check_program(program)


@pytest.mark.parametrize("target", ["fencepost", "static"])
def test_cpp_by_cmake(target, prefix, version, tmp_path, check_program):
    for name in ("CMakeLists.txt", "job.cpp"):
        shutil.copy(PROGRAMS / name, tmp_path)
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED={version}", f"-DLIBRARY={target}"]
    run(TOOLS / "cmake", "-B", "out", *settings, cwd=tmp_path)
    run(TOOLS / "cmake", "--build", "out", cwd=tmp_path)
    assert needs_shared_library(tmp_path / "out/job") == (target == "fencepost")
    check_program(tmp_path / "out/job")


def test_the_command(prefix, version, tmp_path, user, dead_servers):
    command = prefix / "bin/fencepost"

    def fencepost(*arguments, status=0):
        return run(command, *arguments, cwd=tmp_path, env=user, status=status).split()

    assert fencepost("--version") == ["fencepost", version]
    earlier_id, later_id = map(int, fencepost("id", "-n", "2"))
    assert earlier_id < later_id

    script = '"$0" run billing -- true; echo $? $FENCEPOST_TOKEN'
    rival_status, token = fencepost("run", "billing", "--", "sh", "-c", script, command)
    assert rival_status == "75"
    [next_token] = fencepost("run", "billing", "--", "printenv", "FENCEPOST_TOKEN")
    assert int(token) < int(next_token)

    unavailable, unsupported = 69, 78
    for url in dead_servers:
        fencepost("status", "--url", url, status=unavailable if HAS_SERVERS else unsupported)
