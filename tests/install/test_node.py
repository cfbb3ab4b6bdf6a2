import json
import shutil
import tarfile

import pytest

from .support import HAS_SERVERS, LICENCES, PROFILE, PROGRAMS, environment, run, tracked

BUILD = environment(
    **({} if PROFILE == "release" else {"FENCEPOST_PROFILE": PROFILE}),
    **({} if HAS_SERVERS else {"FENCEPOST_NO_SERVERS": "1"}),
)


def pack(folder, out):
    printed = run("npm", "pack", "--pack-destination", out, cwd=folder, env=BUILD)
    return out / printed.splitlines()[-1]


def contents(tarball):
    with tarfile.open(tarball) as archive:
        return {name.removeprefix("package/") for name in archive.getnames()}


@pytest.fixture(scope="module")
def platform(checkout):
    script = 'require("./bindings/node/lib/platform.js").platform()'
    return run("node", "-p", script, cwd=checkout).strip()


@pytest.fixture(scope="module")
def portable_files(checkout):
    sources = tracked(checkout, "bindings/node/lib", "bindings/node/types", "README.md")
    assert "bindings/node/types/index.d.ts" in sources
    return sources | LICENCES | {"package.json"}


@pytest.fixture(scope="module")
def tarball(checkout, tmp_path_factory):
    return pack(checkout, tmp_path_factory.mktemp("tarball"))


@pytest.fixture
def check_install(tmp_path, check_program):
    def check(*sources):
        (tmp_path / "package.json").write_text("{}")
        run("npm", "install", "--no-audit", "--no-fund", *sources, cwd=tmp_path, env=BUILD)
        for name in ("job.cjs", "import.mjs", "require.cjs"):
            shutil.copy(PROGRAMS / name, tmp_path)
        check_program("node", "import.mjs")
        check_program("node", "require.cjs")

    return check


def test_the_tarball_holds_only_the_package(tarball, portable_files, platform):
    assert contents(tarball) == portable_files | {f"bindings/node/fencepost.{platform}.node"}


def test_npm_install_of_the_tarball(tarball, check_install):
    check_install(tarball)


def test_npm_install_from_git(checkout, check_install):
    check_install(f"git+{checkout.as_uri()}")


@pytest.mark.usefixtures("tarball")
def test_npm_install_of_a_release(
    checkout, platform, version, portable_files, tmp_path, check_install
):
    out = tmp_path / "release"
    run("node", "bindings/node/scripts/packages.js", "bindings/node", out, cwd=checkout)
    main, native = (pack(out / name, out) for name in ("fencepost", f"fencepost-{platform}"))
    assert contents(main) == portable_files
    assert contents(native) == LICENCES | {"package.json", f"fencepost.{platform}.node"}
    manifest = json.loads((out / "fencepost/package.json").read_text())
    assert manifest["optionalDependencies"] == {f"fencepost-{platform}": version}
    check_install("--offline", main, native)
