"use strict";

// Puts the addon where the package loads it. npm runs this to pack, and to install from git.
//
//   node build.js            builds it with cargo, for release, with every backend
//   node build.js FOLDER     takes the library that cargo has already built into FOLDER
//
// FENCEPOST_PROFILE names another cargo profile, and FENCEPOST_NO_SERVERS=1 leaves the server
// backends out.

const { spawnSync } = require("node:child_process");
const { copyFileSync, renameSync } = require("node:fs");
const { join } = require("node:path");
const { platform } = require("../lib/platform.js");

const PACKAGE = join(__dirname, "..");

function libraryName() {
  if (process.platform === "win32") return "fencepost_node.dll";
  return process.platform === "darwin" ? "libfencepost_node.dylib" : "libfencepost_node.so";
}

/** Returns the path of the library, wherever cargo's settings have put it. */
function build() {
  const { CARGO, FENCEPOST_NO_SERVERS, FENCEPOST_PROFILE } = process.env;
  const args = [
    "build",
    "--package",
    "fencepost-node",
    "--profile",
    FENCEPOST_PROFILE || "release",
  ];
  args.push("--message-format", "json-render-diagnostics");
  if (FENCEPOST_NO_SERVERS === "1") args.push("--no-default-features");
  const cargo = spawnSync(CARGO || "cargo", args, {
    cwd: join(PACKAGE, "..", ".."),
    stdio: ["ignore", "pipe", "inherit"],
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (cargo.error) {
    throw new Error("building fencepost needs Rust, and cargo did not run", { cause: cargo.error });
  }
  const messages = cargo.stdout.split("\n").filter((line) => line.startsWith("{"));
  /** @type {string[]} */
  const files = messages.flatMap((line) => JSON.parse(line).filenames ?? []);
  const library = files.find((file) => file.endsWith(libraryName()));
  if (cargo.status !== 0 || library === undefined) throw new Error("cargo did not build the addon");
  return library;
}

const [folder] = process.argv.slice(2);
const addon = join(PACKAGE, `fencepost.${platform()}.node`);
// Writing over the addon would crash the processes that have it mapped.
const draft = `${addon}.${process.pid}`;
copyFileSync(folder === undefined ? build() : join(folder, libraryName()), draft);
renameSync(draft, addon);
