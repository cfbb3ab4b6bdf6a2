import json
import os
import shutil
from pathlib import Path

from .support import HAS_SERVERS, PROFILE, PROGRAMS, REPOSITORY, run

MANIFEST = """
[package]
name = "job"
edition = "2024"

[dependencies]
fencepost = {{ git = "{url}", rev = "{commit}", features = {features} }}
"""


# Cargo keeps a copy of each git URL, so this names the repository and not each run's clone.
def test_a_git_dependency(checkout, tmp_path, check_program):
    manifest = MANIFEST.format(
        url=REPOSITORY.as_uri(),
        commit=run("git", "rev-parse", "HEAD", cwd=checkout).strip(),
        features=json.dumps(["servers"] if HAS_SERVERS else []),
    )
    (tmp_path / "Cargo.toml").write_text(manifest)
    (tmp_path / "src").mkdir()
    shutil.copy(PROGRAMS / "job.rs", tmp_path / "src/main.rs")
    run("cargo", "build", "--profile", PROFILE, cwd=tmp_path)
    target = Path(os.environ.get("CARGO_TARGET_DIR", tmp_path / "target"))
    check_program(target / ("debug" if PROFILE == "dev" else PROFILE) / "job")
